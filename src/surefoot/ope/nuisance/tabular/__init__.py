"""Nuisance models for discrete states, which need only counts."""
