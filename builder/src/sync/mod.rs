//! Projects: solving their roots, following their locks, and laying out their views and modules.

pub mod modules;
