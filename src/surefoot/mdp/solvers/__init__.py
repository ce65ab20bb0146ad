"""Planners for a known MDP."""
