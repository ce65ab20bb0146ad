"""The function classes."""
