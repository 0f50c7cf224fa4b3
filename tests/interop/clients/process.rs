//! A client's process, followed through what it prints.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{iter, thread};

use tempfile::NamedTempFile;

use crate::support::wait_until;

/// How long a silent program is waited for.
const PATIENCE: Duration = Duration::from_secs(120);

/// Dropping it kills the process, and prints its standard error if the test is failing.
pub struct Process {
    child: Child,
    lines: Receiver<String>,
    errors: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let errors = NamedTempFile::new().expect("make a scratch file");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(errors.reopen().expect("share the file"));
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        let output = BufReader::new(child.stdout.take().expect("a pipe"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines, errors }
    }

    pub fn write(&mut self, input: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().expect("a pipe").write_all(input.as_ref()).expect("write to the program");
    }

    #[track_caller]
    pub fn line(&self) -> String {
        self.next_line().expect("the program has ended")
    }

    /// Ends the input, and gives the rest of the output of a program that must succeed.
    #[track_caller]
    pub fn finish(&mut self) -> Vec<String> {
        drop(self.child.stdin.take());
        let lines: Vec<_> = iter::from_fn(|| self.next_line()).collect();
        let status = self.child.wait().expect("wait for the program");
        assert!(status.success(), "{status}, after {lines:#?}");
        lines
    }

    /// Polls for something that the program brings about while it goes on running.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        wait_until(what, || {
            assert_eq!(self.child.try_wait().expect("poll the program"), None, "it ended before {what}");
            condition()
        });
    }

    pub fn errors(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.errors).expect("read the standard error")).into_owned()
    }

    #[track_caller]
    fn next_line(&self) -> Option<String> {
        let line = self.lines.recv_timeout(PATIENCE);
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "the program is silent");
        line.ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if the process is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            println!("the program's standard error:\n{}", self.errors());
        }
    }
}
