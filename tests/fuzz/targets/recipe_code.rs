//! Any bytes have a code digest, which a comment before them does not change.

use hstore_loader::Digest;

pub(crate) fn check(bytes: &[u8]) {
    let digest = Digest::of_code(bytes);
    let head = b"import os\n";
    let [plain, commented] = [&b""[..], b"# a note\n"].map(|note| [note, head, bytes].concat());
    assert_eq!(Digest::of_code(&plain), Digest::of_code(&commented));
    assert_ne!(Digest::of_code(&plain), digest);
}
