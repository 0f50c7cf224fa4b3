//! Measures how punctually a server announces that keys have expired.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant, UNIX_EPOCH};

use crate::options::Options;
use crate::scene::Traffic;
use crate::support::{Client, Reply, Server};
use crate::{Figures, load};

/// Sets a timer for each millisecond of two seconds. An event that is not seen counts as infinitely late.
pub fn lateness(server: &Server) -> Figures {
    const TIMERS: usize = 2000;
    const PATIENCE_MS: f64 = 3000.0;

    let (mut listener, first) = (listen(server), now_ms() as u64 + 500);
    listener.socket.set_read_timeout(Some(Duration::from_millis(100))).expect("set a time-out");
    let timers: String = (first..).take(TIMERS).map(|at| format!("SET {at} v PXAT {at};")).collect();
    load::fill(server, &timers, 1);

    let mut seen = BTreeMap::new();
    while seen.len() < TIMERS && now_ms() < (first + TIMERS as u64) as f64 + PATIENCE_MS {
        match listener.try_read() {
            Ok(event) => {
                let deadline: u64 = event.items()[2].text().parse().expect("a timer's name is its deadline");
                let late = now_ms() - deadline as f64;
                assert!(late >= 0.0, "an event came before its deadline");
                assert!(seen.insert(deadline, late).is_none(), "a key was announced twice");
            }
            Err(error) => assert_eq!(error.kind(), ErrorKind::WouldBlock),
        }
    }
    let mut late: Vec<_> = seen.values().copied().collect();
    late.resize(TIMERS, f64::INFINITY);
    [percentiles(late), vec![("of 2,000 not seen", (TIMERS - seen.len()) as f64)]].concat()
}

/// As [`lateness`], while other connections send `traffic` as fast as the server takes it.
pub fn lateness_under_load(server: &Server, traffic: &Traffic, options: &Options) -> Figures {
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| load::saturate(server, traffic, options, &is_done));
        let figures = panic::catch_unwind(AssertUnwindSafe(|| lateness(server)));
        is_done.store(true, Relaxed);
        figures.unwrap_or_else(|cause| panic::resume_unwind(cause))
    })
}

pub fn percentiles(mut late: Vec<f64>) -> Figures {
    late.sort_by(f64::total_cmp);
    vec![("ms late, median", late[late.len() / 2]), ("ms late, 99th percentile", late[late.len() * 99 / 100])]
}

/// Gives `keys` keys one deadline, and sends a GET each millisecond while they expire.
pub fn mass_expiry(server: &Server, keys: u64) -> Figures {
    // Loading a tenth of the keys shows how far off the deadline must be. Allow twice that.
    let trial = Instant::now();
    load::fill(server, "SET key:{seq} [32]", keys / 10);
    let deadline = now_ms() as u64 + 1000 + 20 * trial.elapsed().as_millis() as u64;
    load::fill(server, &format!("SET key:{{seq}} [32] PXAT {deadline}"), keys);
    let (mut listener, mut prober) = (listen(server), server.client());
    let wait = deadline.checked_sub(now_ms() as u64).expect("the keys are loaded before their deadline");
    let last_event = thread::spawn(move || {
        listener.skip(keys as usize);
        now_ms() - deadline as f64
    });
    thread::sleep(Duration::from_millis(wait));

    let mut slowest = Duration::ZERO;
    while !last_event.is_finished() {
        let sent = Instant::now();
        prober.run("GET probe");
        slowest = slowest.max(sent.elapsed());
        thread::sleep(Duration::from_millis(1));
    }
    let last_event = last_event.join().expect("every event arrives");
    assert_eq!(prober.run("DBSIZE"), Reply::Int(0));
    vec![("ms to the last event", last_event), ("ms for the slowest GET", slowest.as_secs_f64() * 1000.0)]
}

fn listen(server: &Server) -> Client {
    let mut listener = server.client();
    assert!(!listener.run("SUBSCRIBE __keyevent@0__:expired").is_error());
    listener
}

pub fn now_ms() -> f64 {
    UNIX_EPOCH.elapsed().expect("the clock is set").as_secs_f64() * 1000.0
}
