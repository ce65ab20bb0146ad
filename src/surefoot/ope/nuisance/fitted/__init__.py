"""Nuisance models for real-valued and mixed states."""
