"""Plain results in, text and HTML out."""
