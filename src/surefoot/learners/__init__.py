"""Offline learners, and the choice among them."""
