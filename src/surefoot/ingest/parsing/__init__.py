"""What cells mean: numbers, dates and labels."""
