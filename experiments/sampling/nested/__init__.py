"""Nested sampling with bilby and dynesty, as a cross-check."""
