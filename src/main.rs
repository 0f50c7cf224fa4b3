use std::process::ExitCode;

fn main() -> ExitCode {
    match keybell::server::main(std::env::args_os().collect()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("keybell: {error:#}");
            ExitCode::FAILURE
        }
    }
}
