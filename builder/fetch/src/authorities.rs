//! The certificate authorities for programs that take one file of them in place of the system's.

use std::io;
use std::path::{Path, PathBuf};

/// Those in `ca_file`, and those that the program would trust anyway: its `own`, or the system's.
pub fn authorities(ca_file: Option<&Path>, own: Option<PathBuf>) -> io::Result<Vec<u8>> {
    let site = ca_file
        .map(fs_err::read)
        .transpose()
        .map_err(|error| io::Error::other(format!("cannot use the `ca_file` setting: {error}")))?;
    let usual = own.or_else(|| openssl_probe::probe().cert_file);
    let usual = usual.and_then(|file| fs_err::read(file).ok());
    Ok([site, usual].map(Option::unwrap_or_default).join(&b'\n'))
}
