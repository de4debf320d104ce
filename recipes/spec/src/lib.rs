//! Versions, variants, targets, the spec language and concrete graphs.
