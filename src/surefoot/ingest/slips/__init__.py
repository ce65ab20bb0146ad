"""Ordinary mistakes in making a table. Each is handled where its meaning is plain, and otherwise refused."""
