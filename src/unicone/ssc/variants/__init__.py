"""Other definitions of the SSC, and other ways to decide it."""
