//! Damage to the recipe index is noticed, or yields records that can be written and read again.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hstore_loader::fuzz_index(bytes));
