"""The compiled steps of the NNLS core."""
