"""What proves that it is not: other factorizations, checked exactly."""
