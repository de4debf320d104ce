//! Damage to the recipe index is noticed, or yields records that can be written and read again.

#![no_main]
#![allow(clippy::disallowed_methods, reason = "the fuzzer writes its own files")]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hstore_loader::fuzz_index(bytes));
