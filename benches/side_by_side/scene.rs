//! The vocabulary of [`crate::workloads`].

/// A server's settings and data, and what is measured on it.
pub struct Scene {
    pub name: &'static str,
    pub sizes: &'static [u64],
    /// Sent once, before the fill.
    pub setup: &'static str,
    /// Sent as many times as the size says.
    pub fill: &'static str,
    pub rows: &'static [Row],
    pub flags: &'static [&'static str],
}

type Row = (&'static str, Measure);

pub enum Measure {
    Cpu(Traffic),
    CpuOverTls(Traffic),
    CpuWithReplica(Traffic),
    FullSync,
    Lateness,
    LatenessUnderLoad(Traffic),
    MassExpiry,
    /// Uses the line as many times as the size says.
    Growth(&'static str),
    Removal(&'static str),
    Subscriptions(&'static str),
    FeedLateness,
    FeedThroughput,
    IdleRules(Traffic),
    StartUp {
        from_log: bool,
    },
    /// Under this load.
    Snapshot(&'static str),
    /// `payload` is the number of the user's own bytes in one use of the fill.
    Memory {
        payload: u64,
    },
}

#[derive(Clone, Copy)]
pub struct Traffic {
    pub line: &'static str,
    /// The number of commands in a pipeline.
    pub depth: u16,
    /// The first command of each connection.
    pub greeting: &'static str,
    pub listeners: usize,
    /// Each listener sends this line `subscriptions` times, and then gets `messages` for each use of `line`.
    pub subscribe: &'static str,
    pub subscriptions: usize,
    pub messages: usize,
}

impl Scene {
    pub const fn with_setup(self, setup: &'static str) -> Self {
        Self { setup, ..self }
    }

    pub const fn with_flags(self, flags: &'static [&'static str]) -> Self {
        Self { flags, ..self }
    }
}

impl Measure {
    /// Whether it is quick enough to repeat.
    pub fn is_brief(&self) -> bool {
        matches!(self, Self::Cpu(_) | Self::CpuOverTls(_) | Self::IdleRules(_))
    }
}

pub const USUAL: Traffic =
    Traffic { line: "", depth: 64, greeting: "PING", listeners: 0, subscribe: "", subscriptions: 1, messages: 0 };

pub const fn scene(name: &'static str, sizes: &'static [u64], fill: &'static str, rows: &'static [Row]) -> Scene {
    Scene { name, sizes, setup: "", fill, rows, flags: &[] }
}

pub const fn cpu(line: &'static str) -> Measure {
    Measure::Cpu(Traffic { line, ..USUAL })
}

pub const fn cpu_at_depth(depth: u16, line: &'static str) -> Measure {
    Measure::Cpu(Traffic { line, depth, ..USUAL })
}

pub const fn cpu_as(greeting: &'static str, line: &'static str) -> Measure {
    Measure::Cpu(Traffic { line, greeting, ..USUAL })
}

pub const fn heard(line: &'static str, listeners: usize, subscribe: &'static str, messages: usize) -> Measure {
    Measure::Cpu(Traffic { line, depth: 128, listeners, subscribe, messages, ..USUAL })
}

pub const fn unheard(line: &'static str, subscriptions: usize, subscribe: &'static str) -> Measure {
    Measure::Cpu(Traffic { line, listeners: 1, subscribe, subscriptions, ..USUAL })
}

pub const fn memory(payload: u64) -> Measure {
    Measure::Memory { payload }
}
