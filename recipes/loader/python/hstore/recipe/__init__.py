"""What a recipe declares: its directives, its variants and where its sources are."""
