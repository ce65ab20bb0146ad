"""A log as arrays, in memory or in partitions, and how it is split."""
