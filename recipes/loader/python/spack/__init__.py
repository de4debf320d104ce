"""The name under which recipes look for the Package API."""
