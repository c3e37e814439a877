"""What cells mean: numbers, dates, ids, ages, categories."""
