//! Damage to the recipe index is noticed, or yields records that can be written and read again.

pub(crate) use hstore_loader::fuzz_index as check;
