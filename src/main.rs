use std::process::ExitCode;

fn main() -> ExitCode {
    match keybell::config::from_command_line(std::env::args_os()).and_then(keybell::server::run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("keybell: {error:#}");
            ExitCode::FAILURE
        }
    }
}
