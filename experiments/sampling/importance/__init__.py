"""Adaptive importance sampling, the default sampler.

`adaptive` runs independent searches and compares them. A `search` tempers from the prior to the
posterior, fitting a `mixture` to each of the `modes` in its `pool` of draws. Where that is
inefficient, a `surrogate` of the likelihood guides a `walk`, on which a `flow` is trained. The
`final_draws` come from one frozen `proposal`. For many similar targets, one `pilot_run` replaces
the tempering, and `refine` finishes each target.

Here `points` lie in the normal space, where the prior is a unit normal in each dimension. The
normal distribution function maps them to the target's unit cube, where they are called `unit`.

The weights of the final draws are exact for any proposal. The constants that shape the proposals
therefore change the cost, and the chance of missing a mode, but not the distribution that is
sampled. Those called "tuned" have no derivation: they are values that work on the targets of
tests/experiments/sampling and on the fits of docs/benchmarks.md, and are not known to be optimal.
"""
