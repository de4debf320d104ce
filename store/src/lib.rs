//! The store: entries, profiles, collection and binary caches.
