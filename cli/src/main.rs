//! The `hstore` command.

fn main() {}
