//! Links the binary at a fixed address.
//!
//! It starts for every compiler call and every sandbox, and relocating it takes most of that start.

fn main() {
    println!("cargo::rustc-link-arg-bins=-no-pie");
}
