"""A policy in forms that run without Surefoot."""
