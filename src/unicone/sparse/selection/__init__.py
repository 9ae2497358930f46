"""The second step of Salmon: one level for each column. It sees only additive costs."""
