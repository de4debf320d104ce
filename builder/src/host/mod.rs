//! What the host lends to builds.
