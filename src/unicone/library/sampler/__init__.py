"""One sample at a time: its likelihood, the prior, and the walk over its supports."""
