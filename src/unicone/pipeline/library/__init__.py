"""The steps that only a run with a library takes."""
