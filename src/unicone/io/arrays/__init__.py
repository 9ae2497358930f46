"""Stored and in-memory arrays, as labelled data that is read on demand."""
