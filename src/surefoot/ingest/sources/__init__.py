"""The kinds of table that can be read."""
