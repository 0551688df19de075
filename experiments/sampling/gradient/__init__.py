"""Hamiltonian Monte Carlo, for posteriors of hundreds or thousands of parameters.

It works in the normal space, where the prior is a unit normal in every coordinate. `sampler` runs
the chains, `moves` advances them, `metric` scales the space, and `checks` judges the draws.
"""
