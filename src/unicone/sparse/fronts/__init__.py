"""The first step of Salmon: each column's least cost at every number of nonzeros."""
