"""`study=threshold`: what a stricter threshold costs and gains, as in arXiv:2510.06220."""
