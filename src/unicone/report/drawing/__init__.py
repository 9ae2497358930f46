"""Charts are described once, in `chart`, and drawn three ways: in a page, as a PNG and in Matplotlib.

Importing Matplotlib and drawing with it take longer than a typical run, so only its figures use it.
"""
