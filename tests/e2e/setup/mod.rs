//! Settings, completions and the manual.

mod config;
mod manual;
