"""Nuisance models: Q-functions, propensities and density ratios."""
