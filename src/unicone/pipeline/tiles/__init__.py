"""The scene in tiles, and the passes over them, on threads or on Dask."""
