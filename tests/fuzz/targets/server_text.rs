//! Addresses, `.netrc`, AWS's profiles, and the headers that servers answer with.

pub(crate) use hstore_store::transport::fuzz_text as check;
