"""Learning a policy whose episodes cost no more, on average, than a budget."""
