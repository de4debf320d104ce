//! What a process needs in order to use the host's network: its proxies and authorities.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use hstore_store::disk;

use super::workspace::Workspace;
use crate::sandbox::Policy;
use crate::source::authorities;

const PROXIES: [&str; 4] = ["all_proxy", "http_proxy", "https_proxy", "no_proxy"];

/// Each tool has its own variable for a file of authorities.
const AUTHORITIES: [&str; 7] = [
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

/// Opens the network to `policy`, and returns the variables with which its programs get through.
pub(super) fn open(
    policy: &mut Policy,
    workspace: &Workspace,
    ca_file: Option<&Path>,
) -> io::Result<BTreeMap<String, String>> {
    let bundle = workspace.path().join("authorities.pem");
    disk::write_unflushed(&bundle, authorities(ca_file, None)?)?;
    policy.allow_network().read(&bundle);
    let proxies = PROXIES.map(|name| [name.to_owned(), name.to_uppercase()]);
    let proxies = proxies.into_iter().flatten();
    let proxies = proxies.filter_map(|name| Some((name.clone(), std::env::var(name).ok()?)));
    let authorities = AUTHORITIES.map(|name| (name.into(), bundle.display().to_string()));
    Ok(proxies.chain(authorities).collect())
}
