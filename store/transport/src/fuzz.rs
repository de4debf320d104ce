//! The fuzzer's way in to the parsers that are private.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use crate::{Location, netrc, network, oci, s3};

/// Reads `bytes` as each kind of text that a user's files or a server may hold.
///
/// # Panics
/// If an address would be shown with its password.
#[doc(hidden)]
pub fn fuzz_text(bytes: &[u8]) {
    let text = &*String::from_utf8_lossy(bytes);
    if let Ok(Location::Web(url)) = Location::parse(text, Path::new("/")) {
        let shown = Location::Web(url).to_string();
        let again = url::Url::parse(&shown).expect("it is shown as a URL");
        assert_eq!((again.password(), again.query()), (None, None));
    }
    if let Ok(reference) = text.parse::<oci::Reference>() {
        assert!(!reference.to_string().contains('@'));
    }
    oci::token_service(text);
    netrc::find(text, "host");
    network::parse_retry_after(text, SystemTime::UNIX_EPOCH);
    s3::read_section(text, "default", &mut BTreeMap::new());
}
