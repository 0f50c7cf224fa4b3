//! The benchmark's command line.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgMatches, Command, arg, value_parser};

use crate::scene::Measure;
use crate::support::Server;

pub struct Options {
    pub servers: Vec<PathBuf>,
    pub only: Vec<String>,
    pub sizes: Vec<u64>,
    pub chart: Option<PathBuf>,
    pub resp3: bool,
    pub multi: bool,
    pub script: bool,
    pub tls: bool,
    pub depth: Option<u16>,
    pub rounds: u16,
    pub round_time: Duration,
    pub server_cores: String,
    pub client_cores: String,
}

impl Options {
    pub fn from_command_line() -> Self {
        let positive = || value_parser!(u16).range(1..);
        let matches = Command::new("side_by_side")
            .about("Measures the first server against the others")
            .args([
                arg!([SERVER]... "Server binaries [default: this keybell, then $REDIS and $VALKEY]"),
                arg!(--only <PREFIX> ... "Run the workloads whose names start so, where $ ends a name")
                    .default_value(""),
                arg!(--size <N> ... "Run the scenes of this size").value_parser(value_parser!(u64)),
                arg!(--chart <FILE> "Measure nothing, and print the first table in this file as SVG")
                    .value_parser(value_parser!(PathBuf)),
                arg!(--resp3 "Speak RESP3"),
                arg!(--multi "Wrap each workload's commands in MULTI and EXEC"),
                arg!(--script "Run each command from a script"),
                arg!(--tls "Speak TLS"),
                arg!(--depth <COMMANDS> "Pipeline depth, in place of each workload's own").value_parser(positive()),
                arg!(--rounds <N> "A CPU figure is the median of so many").value_parser(positive()).default_value("3"),
                arg!(--millis <MS> "The length of a round").value_parser(positive()).default_value("100"),
                arg!(--"server-cores" <LIST> "Where the servers run").default_value("0"),
                arg!(--"client-cores" <LIST> "Where the load comes from").default_value("1"),
                arg!(--bench "Passed by cargo").hide(true),
            ])
            .get_matches();
        Self {
            servers: match matches.get_many::<String>("SERVER") {
                Some(servers) => servers.map(PathBuf::from).collect(),
                None => usual_servers(),
            },
            only: matches.get_many("only").into_iter().flatten().cloned().collect(),
            sizes: matches.get_many("size").into_iter().flatten().copied().collect(),
            chart: matches.get_one("chart").cloned(),
            resp3: matches.get_flag("resp3"),
            multi: matches.get_flag("multi"),
            script: matches.get_flag("script"),
            tls: matches.get_flag("tls"),
            depth: matches.get_one("depth").copied(),
            rounds: value(&matches, "rounds"),
            round_time: Duration::from_millis(value::<u16>(&matches, "millis").into()),
            server_cores: value(&matches, "server-cores"),
            client_cores: value(&matches, "client-cores"),
        }
    }

    /// With another interface, only the rows of plain traffic that can go through it.
    pub fn selects(&self, name: &str, measure: &Measure) -> bool {
        let suits_interface = match measure {
            Measure::Cpu(traffic) => {
                let is_unscriptable = ["MULTI", "EVAL", "FCALL", "INFO"].iter().any(|word| traffic.line.contains(word));
                !(self.script && is_unscriptable) && self.depth.is_none_or(|_| !name.contains("depth"))
            }
            _ => !(self.resp3 || self.multi || self.script || self.tls || self.depth.is_some()),
        };
        suits_interface && self.only.iter().any(|start| format!("{name}$").starts_with(start))
    }
}

fn usual_servers() -> Vec<PathBuf> {
    let peers = ["REDIS", "VALKEY"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    [Server::keybell_binary()].into_iter().chain(peers).collect()
}

fn value<T: Clone + Send + Sync + 'static>(matches: &ArgMatches, name: &str) -> T {
    matches.get_one::<T>(name).expect("it has a default").clone()
}
