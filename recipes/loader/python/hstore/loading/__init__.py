"""Imports recipes from their repositories, and tells hstore what they declare."""
