//! Recipe repositories, their evaluation by Python, and the index.
