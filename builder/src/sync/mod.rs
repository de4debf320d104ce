//! Locking and following locks.
