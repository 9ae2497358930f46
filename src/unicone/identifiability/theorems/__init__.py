"""What proves a factorization unique."""
