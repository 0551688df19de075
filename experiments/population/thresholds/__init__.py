"""Fits of one catalog above each of several thresholds, as in arXiv:2510.06220."""
