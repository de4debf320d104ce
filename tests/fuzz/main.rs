//! The fuzzer. All targets share this program, and `HSTORE_FUZZ_TARGET` names the one to run.

#![no_main]
#![expect(clippy::disallowed_methods, reason = "libFuzzer's macro writes a file")]

use std::sync::LazyLock;

use hstore_fuzz::{Check, TARGETS};

static CHECK: LazyLock<Check> = LazyLock::new(|| {
    let wanted = std::env::var("HSTORE_FUZZ_TARGET").expect("HSTORE_FUZZ_TARGET names a target");
    let found = TARGETS.iter().find(|(name, _)| *name == wanted);
    found.expect("each target has a folder in `seeds`").1
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHECK(bytes));
