"""Adaptive importance sampling, the default sampler."""
