"""Bounds that hold at any sample size."""
