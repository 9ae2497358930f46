"""What `unmix` returns, and its folder."""
