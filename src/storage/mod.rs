//! The files: the append-only log, its directory, and the disk under them. `docs/formats.md` has the formats.
//!
//! Nothing here knows what a record or a snapshot means. `persistence` fills the files and loads them.

mod board;
mod directory;
mod disk;
mod frame;
mod log;
mod manifest;
pub mod redis_log;
mod scan;
mod system;

pub use self::board::{Board, Job, Loading, Shutdown, Status, Task};
pub use self::directory::Directory;
pub use self::disk::{Disk, File, Lock, Reader, Writer};
pub use self::frame::{FrameHeader, Segment};
pub use self::log::{Log, LogStatus};
pub use self::manifest::{Manifest, Token};
pub use self::scan::{End, Flaw, scan};
pub use self::system::SystemDisk;
