//! Building one node.
