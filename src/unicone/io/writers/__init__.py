"""Arrays to files."""
