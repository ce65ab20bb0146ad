"""Tables in, logs out. The only package that runs SQL."""
