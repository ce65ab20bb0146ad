"""Additions for near-deterministic control tasks."""
