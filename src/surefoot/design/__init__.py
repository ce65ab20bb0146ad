"""Experimental design: what to gather next, and how many episodes a verdict needs."""
