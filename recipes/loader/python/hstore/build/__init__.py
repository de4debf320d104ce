"""What happens between a concrete spec and an installed prefix. `main` has the entry points."""
