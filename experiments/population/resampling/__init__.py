"""Catalogs resampled in time, and their refits, as in arXiv:2603.00239."""
