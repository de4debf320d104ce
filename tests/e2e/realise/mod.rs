//! `spec` and `realise`: from a request to a store path.

mod fallback;
mod hashes;
mod requests;
mod reuse;
