//! What must keep working for good: the JSON, the stored formats and the command line.

mod formats;
mod json;
mod log;
mod terminal;
mod usage;
