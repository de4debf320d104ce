//! The solver on small repositories that are written in each test.

mod choices;
mod coherence;
mod exhaustive;
mod properties;
mod refusals;
mod reuse;
mod settings;
mod toolchain;
mod variants;
mod world;
