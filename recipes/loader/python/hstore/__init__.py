"""The Python side of hstore: it evaluates recipes, and runs their build phases."""
