//! Messages to clients that did not just ask for them: pub/sub, keyspace notifications, and replies to blocked clients.

mod courier;
mod hub;
mod mailbox;
mod notify;

pub use courier::Courier;
pub use hub::{Hub, TopicKind};
pub use mailbox::Mailbox;
pub use notify::Notification;
