use std::process::ExitCode;

fn main() -> ExitCode {
    let outcome = match std::env::args_os().nth(1) {
        Some(word) if word == "check" => keybell::server::check(std::env::args_os().skip(1)),
        _ => keybell::config::from_command_line(std::env::args_os()).and_then(keybell::server::run),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("keybell: {error:#}");
            ExitCode::FAILURE
        }
    }
}
