"""The default function class: a sparse Bayesian sum of linear, smooth and tree-like terms."""
