//! The password from the environment, which unlike the command line is not shown to other users.

use std::os::unix::ffi::OsStringExt;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

/// `KEYBELL_PASSWORD`, or the contents of the file that `KEYBELL_PASSWORD_FILE` names. An empty variable is unset.
pub fn password_from_environment() -> Result<Option<Vec<u8>>> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    match (variable("KEYBELL_PASSWORD"), variable("KEYBELL_PASSWORD_FILE")) {
        (Some(_), Some(_)) => bail!("set KEYBELL_PASSWORD or KEYBELL_PASSWORD_FILE, but not both"),
        (password, None) => Ok(password.map(OsStringExt::into_vec)),
        (None, Some(path)) => {
            let mut password =
                fs::read(&path).with_context(|| format!("KEYBELL_PASSWORD_FILE: cannot read {path:?}"))?;
            while password.ends_with(b"\n") || password.ends_with(b"\r") {
                password.pop();
            }
            ensure!(!password.is_empty(), "KEYBELL_PASSWORD_FILE: {path:?} is empty");
            Ok(Some(password))
        }
    }
}
