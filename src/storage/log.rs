//! The running append-only log: it moves the journal's records to a file, and says when output may leave.
//!
//! Whoever first has output that waits for records writes them, for everybody. One thread does the syncing, and
//! retries after a fault.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;
use tracing::{info, warn};

use super::frame::FrameHeader;
use super::{File, Segment};
use crate::clock::{Clock, Time};
use crate::config::AppendFsync;
use crate::keyspace::{Conditions, Journal};
use crate::memory::Exemption;

const SYNC_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
/// A buffer of up to this size is used again.
const LARGEST_SPARE: usize = 1 << 20;

pub struct Log {
    journal: Arc<Journal>,
    clock: Clock,
    /// Output may leave if the records that it could reflect end before this offset.
    limit: AtomicU64,
    state: Mutex<State>,
    /// Wakes the connections that wait.
    progress: Notify,
    /// Wakes the thread that syncs.
    work: Condvar,
}

#[derive(Default)]
struct State {
    /// Where new frames go. The log is off without one.
    segment: Option<Segment>,
    /// Earlier segments that are not yet synced, each with the offset at which it ends.
    retired: Vec<(Arc<dyn File>, u64)>,
    unwritten: VecDeque<Frame>,
    spare: Vec<u8>,
    /// Keeps `unwritten` and `spare` out of the count towards `maxmemory`.
    exemption: Exemption,
    /// Offsets in the journal.
    written: u64,
    synced: u64,
    sync_wanted: u64,
    written_at_rest: u64,
    /// The manifest lists the segment, so a restart would read it.
    is_listed: bool,
    /// How many times a new base has taken the place of older segments.
    bases: u64,
    base_size: u64,
    /// Of the base and the segments after it.
    size: u64,
    /// What `size` was when the segment began.
    size_before_segment: u64,
    syncs_always: bool,
    syncs_regularly: bool,
    is_paused: bool,
    write_error: Option<String>,
    /// After a failed sync the system may have dropped the bytes, so only a new base makes the log whole again.
    /// It must be one for a later segment than this.
    sync_error: Option<(String, Arc<dyn File>)>,
}

struct Frame {
    file: Arc<dyn File>,
    at: u64,
    header: [u8; FrameHeader::LEN],
    records: Vec<u8>,
    /// The offset after its records.
    end: u64,
}

/// For INFO and the thread that compacts.
pub struct LogStatus {
    pub is_on: bool,
    /// A restart would read what is written now.
    pub is_sound: bool,
    pub error: Option<String>,
    pub size: u64,
    pub base_size: u64,
    pub unwritten: u64,
    pub unsynced: u64,
}

/// What connections use.
impl Log {
    pub fn new(journal: Arc<Journal>, clock: Clock) -> Log {
        let (state, progress, work) = Default::default();
        Log { journal, clock, limit: u64::MAX.into(), state, progress, work }
    }

    /// Says whether output that could reflect the records before `offset` may leave, after writing them if need be.
    #[inline]
    pub fn clears(&self, offset: u64) -> bool {
        self.has_cleared(offset) || self.write_through(offset)
    }

    #[inline]
    pub fn has_cleared(&self, offset: u64) -> bool {
        offset < self.limit.load(Acquire)
    }

    /// Waits until `clears(seen)`. While the disk fails, reads go on: then only the changes before `own` count.
    pub async fn cleared(&self, seen: u64, own: u64) {
        self.until(|state| state.limit() > if state.error().is_some() { own } else { seen }).await;
    }

    /// Whether new records, or the output that follows from them, would have to wait for long.
    pub fn is_stalled(&self) -> bool {
        self.limit.load(Acquire) == 0 || self.journal.conditions().contains(Conditions::LOG_FAILS)
    }

    /// Whether the records before `offset` would survive a power cut.
    pub fn is_synced(&self, offset: u64) -> bool {
        self.state.lock().is_synced(offset)
    }

    /// Has the records before `offset` synced now, whatever `appendfsync` says, and waits for that.
    pub async fn synced(&self, offset: u64) {
        self.state.lock().sync_wanted = self.journal.end();
        self.clears(offset);
        self.work.notify_one();
        self.until(|state| state.is_synced(offset)).await;
    }

    pub fn status(&self) -> LogStatus {
        let state = self.state.lock();
        let is_on = state.segment.is_some();
        LogStatus {
            is_on,
            is_sound: state.is_listed && state.sync_error.is_none(),
            error: state.error().cloned(),
            size: state.size,
            base_size: state.base_size,
            unwritten: if is_on { self.journal.end() - state.written } else { 0 },
            unsynced: state.written - state.synced,
        }
    }

    #[inline(never)]
    fn write_through(&self, offset: u64) -> bool {
        let mut state = self.state.lock();
        if state.written < offset && state.write_error.is_none() {
            self.write(&mut state);
        }
        offset < state.limit()
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        loop {
            let progress = self.progress.notified();
            if holds(&self.state.lock()) {
                return;
            }
            progress.await;
        }
    }
}

/// What the threads of `persistence` use.
impl Log {
    pub fn set_policy(&self, policy: AppendFsync) {
        self.change(|state| {
            (state.syncs_always, state.syncs_regularly) = (policy == AppendFsync::Always, policy != AppendFsync::No);
        });
    }

    /// While paused, no output leaves at all, so nothing is acknowledged.
    pub fn set_paused(&self, is_paused: bool) {
        self.change(|state| state.is_paused = is_paused);
    }

    /// Goes on with a loaded log, whose records span `offsets`. For exclusive work.
    pub fn resume(&self, mut segments: Vec<Segment>, offsets: std::ops::Range<u64>, base_size: u64) {
        self.journal.start_at(offsets.end);
        self.change(|state| {
            state.size = base_size + segments.iter().map(|segment| segment.size).sum::<u64>();
            (state.segment, state.base_size, state.is_listed) = (segments.pop(), base_size, true);
            // The process that wrote them may have been killed before it synced.
            state.retired = segments.into_iter().map(|segment| (segment.file, offsets.end)).collect();
            (state.synced, state.written) = (offsets.start, offsets.end);
        });
    }

    /// Sends all later records to `segment`, turning the log on if it is off, and returns the offset at which they
    /// start. For exclusive work.
    pub fn rotate(&self, segment: Segment) -> u64 {
        let offset = self.journal.end();
        self.change(|state| {
            self.make_frame(state);
            self.journal.start_at(offset);
            state.size_before_segment = state.size;
            state.size += segment.size;
            match state.segment.replace(segment) {
                Some(old) => state.retired.push((old.file, offset)),
                None => (state.written, state.synced) = (offset, offset),
            }
        });
        offset
    }

    /// The manifest now starts the log with a base that holds all before the last rotation, which was at `offset`.
    pub fn rebase(&self, offset: u64, base_size: u64) {
        // Closing a removed file takes time, so that happens outside the lock.
        let _retired = self.change(|state| {
            let Some(current) = state.segment.as_ref().map(|segment| Arc::clone(&segment.file)) else { return vec![] };
            state.unwritten.retain(|frame| Arc::ptr_eq(&frame.file, &current));
            state.sync_error.take_if(|(_, file)| !Arc::ptr_eq(file, &current));
            (state.written, state.synced) = (state.written.max(offset), state.synced.max(offset));
            (state.size, state.base_size) = (state.size - state.size_before_segment + base_size, base_size);
            (state.is_listed, state.bases) = (true, state.bases + 1);
            self.write(state);
            std::mem::take(&mut state.retired)
        });
    }

    /// Writes and syncs all records, then adds an empty frame as proof of that.
    pub fn seal(&self) {
        self.sync();
        let mut state = self.state.lock();
        if state.error().is_none() && state.segment.as_ref().is_some_and(|segment| segment.size > Segment::HEADER_LEN) {
            state.queue(Vec::new(), (self.clock)());
            self.write(&mut state);
        }
    }

    /// Frees the buffers if nothing has been logged since the last call.
    pub fn rest(&self) {
        let mut state = self.state.lock();
        let written = state.written;
        if std::mem::replace(&mut state.written_at_rest, written) == written && state.segment.is_some() {
            state.spare = Vec::new();
            self.journal.shrink();
            state.count_buffers();
        }
    }

    /// Turns the log off. For exclusive work.
    pub fn stop(&self) {
        self.journal.stop();
        self.change(|state| {
            let State { syncs_always, syncs_regularly, is_paused, bases, .. } = *state;
            *state = State { syncs_always, syncs_regularly, is_paused, bases: bases + 1, ..State::default() };
        });
    }

    /// Writes all records, and syncs them.
    pub fn sync(&self) {
        let mut state = self.state.lock();
        self.write(&mut state);
        self.sync_written(&mut state);
    }

    /// Does what `appendfsync` asks, and retries failed writes, for ever.
    pub fn keep_syncing(&self) -> ! {
        let (mut state, mut next_sync) = (self.state.lock(), Instant::now());
        loop {
            if state.wants_sync(next_sync <= Instant::now()) {
                next_sync = Instant::now() + SYNC_INTERVAL;
                self.sync_written(&mut state);
            } else if state.write_error.is_some() {
                self.work.wait_for(&mut state, RETRY_INTERVAL);
                self.write(&mut state);
            } else if state.wants_sync(true) {
                self.work.wait_until(&mut state, next_sync);
            } else {
                self.work.wait(&mut state);
            }
        }
    }

    /// One round of `keep_syncing`, for a caller that keeps the time itself.
    pub fn sync_if_due(&self, interval_has_passed: bool) {
        let mut state = self.state.lock();
        self.write(&mut state);
        if state.wants_sync(interval_has_passed) {
            self.sync_written(&mut state);
        }
    }

    fn make_frame(&self, state: &mut State) {
        if state.segment.is_some() && self.journal.end() > state.framed() {
            let records = self.journal.exchange(std::mem::take(&mut state.spare));
            state.queue(records, (self.clock)());
        }
    }

    fn write(&self, state: &mut State) {
        let was_idle = state.written == state.synced;
        self.make_frame(state);
        let outcome = state.write_frames();
        match (&outcome, &state.write_error) {
            (Err(error), None) => warn!(%error, "Cannot write the append-only file: refusing writes until that works"),
            (Ok(()), Some(_)) => info!("The append-only file can be written again"),
            _ => {}
        }
        state.write_error = outcome.err().map(|error| error.to_string());
        state.count_buffers();
        self.publish(state);
        if was_idle || state.syncs_always || state.sync_wanted > state.synced || state.write_error.is_some() {
            self.work.notify_one();
        }
    }

    /// Writers go on meanwhile.
    fn sync_written(&self, state: &mut MutexGuard<State>) {
        let Some(current) = state.segment.as_ref().map(|segment| Arc::clone(&segment.file)) else { return };
        let (target, bases, retired) = (state.written, state.bases, state.retired.clone());
        let files = retired.into_iter().map(|(file, _)| file).chain([Arc::clone(&current)]);
        let outcome = MutexGuard::unlocked(state, || files.into_iter().try_for_each(|file| file.sync()));
        match outcome {
            Ok(()) if state.sync_error.is_none() && state.segment.is_some() => {
                state.synced = state.synced.max(target);
                state.retired.retain(|&(_, end)| end > target);
            }
            Err(error) if state.bases == bases || state.writes_to(&current) => {
                warn!(%error, "Cannot sync the append-only file: refusing writes until it has been written anew");
                let newest = state.segment.as_ref().map_or(current, |segment| Arc::clone(&segment.file));
                state.sync_error = Some((error.to_string(), newest));
            }
            _ => {}
        }
        self.publish(state);
    }

    fn change<R>(&self, edit: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.state.lock();
        let result = edit(&mut state);
        self.publish(&state);
        self.work.notify_one();
        result
    }

    fn publish(&self, state: &State) {
        self.journal.set_condition(Conditions::LOG_FAILS, state.error().is_some());
        self.limit.store(state.limit(), Release);
        self.progress.notify_waiters();
    }
}

impl State {
    fn limit(&self) -> u64 {
        match self.segment {
            _ if self.is_paused => 0,
            None => u64::MAX,
            Some(_) if self.syncs_always => self.synced + 1,
            Some(_) => self.written + 1,
        }
    }

    fn error(&self) -> Option<&String> {
        self.write_error.as_ref().or(self.sync_error.as_ref().map(|(error, _)| error))
    }

    fn wants_sync(&self, interval_has_passed: bool) -> bool {
        let is_due = self.syncs_always || self.syncs_regularly && interval_has_passed || self.sync_wanted > self.synced;
        is_due && self.written > self.synced && self.sync_error.is_none()
    }

    fn is_synced(&self, offset: u64) -> bool {
        self.is_listed && self.synced >= offset
    }

    fn writes_to(&self, file: &Arc<dyn File>) -> bool {
        self.segment.as_ref().is_some_and(|segment| Arc::ptr_eq(&segment.file, file))
    }

    /// The offset up to which records have been taken from the journal.
    fn framed(&self) -> u64 {
        self.unwritten.back().map_or(self.written, |frame| frame.end)
    }

    fn queue(&mut self, records: Vec<u8>, time: Time) {
        let (offset, len) = (self.framed(), records.len() as u64);
        let segment = self.segment.as_mut().expect("the log is on");
        let header = FrameHeader::new(&records, offset, self.synced, time, segment.seed).encode(segment.seed);
        self.unwritten.push_back(Frame {
            file: Arc::clone(&segment.file),
            at: segment.size,
            header,
            records,
            end: offset + len,
        });
        segment.size += FrameHeader::LEN as u64 + len;
        self.size += FrameHeader::LEN as u64 + len;
        self.count_buffers();
    }

    fn count_buffers(&mut self) {
        let queued: usize = self.unwritten.iter().map(|frame| frame.records.capacity()).sum();
        self.exemption.set(self.spare.capacity() + queued);
    }

    /// A frame that fails stays queued, and is later written over whatever part of it got through.
    fn write_frames(&mut self) -> io::Result<()> {
        while let Some(frame) = self.unwritten.front_mut() {
            frame.file.write_all(&mut [IoSlice::new(&frame.header), IoSlice::new(&frame.records)], frame.at)?;
            self.written = frame.end;
            if frame.records.capacity() <= LARGEST_SPARE {
                frame.records.clear();
                self.spare = std::mem::take(&mut frame.records);
            }
            self.unwritten.pop_front();
        }
        Ok(())
    }
}
