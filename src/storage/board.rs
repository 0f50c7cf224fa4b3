//! Where commands ask for work on the files, and where the thread that does it reports.

use std::sync::OnceLock;
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::watch;

use crate::clock::Time;

#[derive(Default)]
pub struct Board {
    status: watch::Sender<Status>,
    keeper: OnceLock<Thread>,
}

#[derive(Clone, Default)]
pub struct Status {
    pub loading: Option<Loading>,
    pub keys_loaded: usize,
    pub save: Job,
    pub rewrite: Job,
    /// The save that is wanted or running is one that a SAVE waits for.
    pub save_is_awaited: bool,
    /// The save that is running holds data that has since been flushed, so it gives up.
    pub save_is_outdated: bool,
    /// Of the snapshot that is being written.
    pub keys_written: usize,
    pub keys_to_write: usize,
    pub last_save: Time,
    /// How many changes the last snapshot holds.
    pub saved_changes: u64,
    pub shutdown: Option<Shutdown>,
    pub failed_shutdowns: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// Writing the snapshot.
    Save,
    /// Compacting or starting the log.
    Rewrite,
}

#[derive(Clone, Copy, Default)]
pub struct Job {
    pub is_wanted: bool,
    pub running_since: Option<Time>,
    /// How many runs have started, have taken their moment of the data, and have ended.
    pub started: u64,
    pub begun: u64,
    pub ended: u64,
    /// How many had started at the last CONFIG RESETSTAT.
    pub uncounted: u64,
    pub failures_in_a_row: u64,
    pub last_end: Time,
    pub last_duration: Option<Duration>,
}

#[derive(Clone, Copy, Default)]
pub struct Loading {
    pub started: Time,
    pub total_bytes: u64,
    pub loaded_bytes: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Shutdown {
    /// Without a choice, it saves if there are save points.
    pub save: Option<bool>,
    /// Stop even if saving fails.
    pub force: bool,
    /// Do not wait for replicas.
    pub now: bool,
}

impl Board {
    pub fn status(&self) -> watch::Ref<'_, Status> {
        self.status.borrow()
    }

    pub fn update<R>(&self, edit: impl FnOnce(&mut Status) -> R) -> R {
        let mut result = None;
        self.status.send_modify(|status| result = Some(edit(status)));
        result.expect("the edit has run")
    }

    /// As `update`, for an edit that gives the keeper something to do.
    pub fn ask<R>(&self, edit: impl FnOnce(&mut Status) -> R) -> R {
        let result = self.update(edit);
        self.keeper.get().inspect(|keeper| keeper.unpark());
        result
    }

    /// From now on, `ask` unparks the calling thread.
    pub fn attend(&self) {
        self.keeper.get_or_init(thread::current);
    }

    pub fn until<F: FnMut(&Status) -> bool>(&self, holds: F) -> impl Future<Output = Status> + use<F> {
        let mut changes = self.status.subscribe();
        async move { changes.wait_for(holds).await.expect("the board outlives its readers").clone() }
    }
}

impl Status {
    pub fn job(&self, task: Task) -> Job {
        if task == Task::Save { self.save } else { self.rewrite }
    }

    pub fn job_mut(&mut self, task: Task) -> &mut Job {
        match task {
            Task::Save => &mut self.save,
            Task::Rewrite => &mut self.rewrite,
        }
    }

    pub fn saves_in_background(&self) -> bool {
        self.save.running_since.is_some() && !self.save_is_awaited
    }

    /// Asks for a save of the data as it is now or later, and returns the number of its run.
    pub fn await_save(&mut self) -> u64 {
        (self.save.is_wanted, self.save_is_awaited) = (true, true);
        self.save.started + 1
    }

    /// The job that is running, or else is about to.
    pub fn current(&self) -> Option<Task> {
        let jobs = [(Task::Save, self.save), (Task::Rewrite, self.rewrite)];
        let running = jobs.iter().find(|(_, job)| job.running_since.is_some());
        running.or(jobs.iter().find(|(_, job)| job.is_wanted)).map(|&(task, _)| task)
    }
}

impl Loading {
    pub fn percent(&self) -> f64 {
        100.0 * self.loaded_bytes as f64 / self.total_bytes.max(1) as f64
    }

    pub fn seconds_left(&self, now: Time) -> u64 {
        let left = self.total_bytes.saturating_sub(self.loaded_bytes) as f64 / self.loaded_bytes as f64;
        if self.loaded_bytes == 0 { 1 } else { (self.started.until(now).as_secs_f64() * left).ceil() as u64 }
    }
}

impl Shutdown {
    /// From the words of `shutdown-on-sigterm` or `shutdown-on-sigint`.
    pub fn with_options(options: &[&str]) -> Shutdown {
        let has = |option| options.contains(&option);
        Shutdown { save: (has("save") || has("nosave")).then(|| has("save")), force: has("force"), now: has("now") }
    }
}
