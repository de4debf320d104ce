//! Plans graphs and builds them in sandboxes.
