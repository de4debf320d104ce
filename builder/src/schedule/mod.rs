//! Building many nodes.
