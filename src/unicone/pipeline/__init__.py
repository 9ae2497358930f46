"""`unmix`: open, survey, fit, judge, store. This file imports nothing, since `--help` reads the options."""
