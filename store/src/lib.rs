//! The store: entries, profiles, collection and binary caches.

pub mod disk;
