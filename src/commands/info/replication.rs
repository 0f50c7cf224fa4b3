//! The server's role.

use super::{Report, Sources};

pub fn replication(report: &mut Report, _: &mut Sources) {
    report.add("role", "master");
    report.add("connected_slaves", 0);
}
