"""Off-policy evaluation: estimators, finite-sample bounds and the verdict."""
