//! What the server's replies have promised for each timer, and whether its readers got just that.

use std::ops::RangeInclusive;

use keybell::clock::Millis;

/// Timers go by their numbers.
#[derive(Default)]
pub struct Ledger(pub Vec<Timer>);

#[derive(Debug)]
pub struct Timer {
    /// The server read its clock between the request and the reply. `None` once the timer is cancelled.
    pub deadline: Option<RangeInclusive<Millis>>,
    /// Each value that the timer is given starts with a number of its own.
    pub value: u32,
}

/// What a worker has taken from the feed.
#[derive(Debug)]
pub struct Entry {
    pub timer: usize,
    pub value: u32,
    /// A hash field's entry has none.
    pub deadline: Option<Millis>,
    pub written_at: Millis,
    pub read_at: Millis,
}

/// One connection of a listener. It is owed what fell due after `from` and is known to have rung before `until`.
pub struct Span {
    pub from: Millis,
    pub until: Millis,
    pub heard: Vec<usize>,
}

impl Ledger {
    /// How many of the timers ring.
    pub fn owed(&self) -> usize {
        self.0.iter().filter(|timer| timer.deadline.is_some()).count()
    }

    pub fn audit(&self, entries: &[Entry], steady: &Span, spans: &[Span]) {
        let rung: Vec<_> = (0..self.0.len()).filter(|&number| self.0[number].deadline.is_some()).collect();
        self.assert_once_each("the feed", entries.iter().map(|entry| entry.timer).collect(), &rung);
        self.assert_once_each("the steady listener", steady.heard.clone(), &rung);

        let mut by_deadline = Vec::new();
        for entry in entries {
            let timer = &self.0[entry.timer];
            let due = timer.deadline.as_ref().expect("it rang");
            let is_on_time = entry.deadline.is_none_or(|deadline| due.contains(&deadline))
                && entry.written_at > entry.deadline.unwrap_or(*due.start());
            assert!(is_on_time && entry.value == timer.value, "{entry:?} is not that of {timer:?}");
            by_deadline.push((*due.start(), entry.read_at, entry.timer));
        }
        by_deadline.sort_unstable();

        let mut owed_to_spans = 0;
        for span in spans {
            let place = |time| by_deadline.partition_point(|&(deadline, ..)| deadline < time);
            let due = &by_deadline[place(span.from)..place(span.until.max(span.from))];
            let owed = due.iter().filter(|&&(_, read_at, _)| read_at < span.until).map(|&(.., timer)| timer);
            owed_to_spans += owed.clone().count();
            // Around its ends it may hear others.
            let others = span.heard.iter().copied().filter(|&timer| self.0[timer].deadline.is_some());
            let mut wanted: Vec<_> = owed.chain(others).collect();
            wanted.sort_unstable();
            wanted.dedup();
            self.assert_once_each("a listener that came and went", span.heard.clone(), &wanted);
        }
        let (set, connections) = (self.0.len(), spans.len());
        println!("{set} timers, of which {} rang; {owed_to_spans} events were owed to {connections} spans", rung.len());
    }

    /// `wanted` is in order.
    fn assert_once_each(&self, reader: &str, mut seen: Vec<usize>, wanted: &[usize]) {
        seen.sort_unstable();
        let common = seen.iter().zip(wanted).take_while(|(seen, wanted)| seen == wanted).count();
        if let Some(&timer) = seen.get(common).into_iter().chain(wanted.get(common)).min() {
            let times = seen.iter().filter(|&&other| other == timer).count();
            panic!("{reader} got timer {timer} {times} times: {:?}", self.0[timer]);
        }
    }
}

#[test]
fn the_audit_catches_each_kind_of_fault() {
    type Fault = fn(&mut Vec<Entry>, &mut [Span; 2]);
    let faults: [Fault; 8] = [
        |_, _| {},
        |entries, _| _ = entries.pop(),
        |entries, _| entries[0].value += 1,
        |entries, _| entries[0].written_at = 10,
        |entries, _| entries[0].deadline = Some(9),
        |_, [steady, _]| steady.heard.push(0),
        |_, [_, fickle]| _ = fickle.heard.pop(),
        |_, [_, fickle]| fickle.heard.push(1),
    ];
    let passes = faults.map(|fault| {
        let ledger = Ledger([Some(10..=11), None, Some(20..=20)].map(|deadline| Timer { deadline, value: 7 }).into());
        let entry =
            |(timer, due)| Entry { timer, value: 7, deadline: Some(due), written_at: due + 1, read_at: due + 2 };
        let mut entries = [(0, 10), (2, 20)].map(entry).into();
        let mut spans = [(0, vec![0, 2]), (15, vec![2])].map(|(from, heard)| Span { from, until: 30, heard });
        fault(&mut entries, &mut spans);
        std::panic::catch_unwind(|| ledger.audit(&entries, &spans[0], &spans[1..])).is_ok()
    });
    assert_eq!(passes, [true, false, false, false, false, false, false, false]);
}
