"""What a policy does, and how that differs from the behaviour policy."""
