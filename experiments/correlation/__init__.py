"""The two-parameter model of spurious population correlations of arXiv:2606.21076."""
