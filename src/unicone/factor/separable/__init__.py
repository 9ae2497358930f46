"""Factorizations whose components are columns of the data."""
