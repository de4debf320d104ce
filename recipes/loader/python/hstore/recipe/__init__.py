"""What a recipe is made of, how it is imported, and what hstore learns from it."""
