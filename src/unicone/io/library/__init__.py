"""Libraries of known spectra: reading them, and putting them on the data's bands."""
