"""The two-parameter toy model of spurious population correlations of arXiv:2606.21076.

A `configuration` sets the population, the noise and a `bias`. `catalogs` draws the sample
covariances of mock catalogs. From those, `estimates` finds the correlation by maximum likelihood,
and `exact` tests it by the exact posterior. `shards` does both for many catalogs, `summary` adds
the shards up, and `power` finds how many events detect a true correlation.
"""
