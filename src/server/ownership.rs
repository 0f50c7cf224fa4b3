//! A data directory that belongs to somebody else: the usual trouble with a container's volume.

use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Error, Result};
use nix::unistd::{AccessFlags, access, getegid, geteuid};

use crate::config::Config;
use crate::text::words::quote;

/// Fails now, and not at the first snapshot, if the settings store data and nothing can be stored.
pub fn check(config: &Config) -> Result<()> {
    if !config.appendonly && config.save.is_empty() {
        return Ok(());
    }
    let outcome = access(&config.dir, AccessFlags::W_OK).map_err(io::Error::from);
    outcome
        .with_context(|| format!("cannot write to the directory {:?}", config.dir))
        .map_err(|e| advise(e, &config.dir))
}

/// Adds the cure to an error that permissions caused.
pub fn advise(error: Error, dir: &Path) -> Error {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if !causes.any(|cause| cause.kind() == ErrorKind::PermissionDenied) {
        return error;
    }
    let (user, group, dir) = (geteuid(), getegid(), quote(dir.as_os_str().as_encoded_bytes()));
    anyhow::anyhow!(
        "{error:#}\nkeybell runs as uid {user}. Choose another --dir, or give it this one, as root:\n\n    \
         chown -R {user}:{group} {dir}\n\nFor a directory that is mounted into a container, do so to its path on the host."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_error_of_permissions_gets_the_chown() {
        let advice = |kind: ErrorKind| {
            format!("{:#}", advise(Error::from(io::Error::from(kind)).context("cannot read"), Path::new("/my data")))
        };
        let cure = format!("chown -R {}:{} \"/my data\"", geteuid(), getegid());
        assert!(advice(ErrorKind::PermissionDenied).contains(&cure));
        assert!(!advice(ErrorKind::NotFound).contains("chown"));
    }
}
