"""Sample a population's posterior with numpyro's NUTS, on gwsweep's differentiable ln L.

Usage: python nuts.py EVENTS INJECTIONS
"""

import sys

import jax
import numpyro
from numpyro.distributions import Uniform
from numpyro.infer import MCMC, NUTS, init_to_median

from experiments import population as pop
from experiments.catalogs import read_events, read_injections

MODEL = pop.Model((pop.PowerLawPeak(), pop.BetaSpins(), pop.TiltMixture(), pop.PowerLawRedshift()))
RANGES = {"alpha": (-4, 12), "lamb": (-10, 10)}
FIXED = {"beta": 1.1, "mpp": 34, "sigpp": 3.6, "lam": 0.04, "mmin": 5, "mmax": 87, "delta_m": 4.8}
FIXED |= {"mu_chi": 0.3, "sigma_chi": 0.04, "xi_spin": 0.7, "sigma_spin": 1.2}


def population(data, fixed):
    point = {name: numpyro.sample(name, Uniform(*ends)) for name, ends in RANGES.items()}
    ln_likelihood, variance = pop.ln_likelihood_and_variance(point | fixed, data)
    numpyro.factor("ln_likelihood", ln_likelihood)
    # No cut is applied. Keep only the draws whose variance is below your limit.
    numpyro.deterministic("variance", variance)


def sample(events, injections, fixed=FIXED, warmup=300, draws=1000):
    numpyro.enable_x64()
    data = pop.likelihood_data(MODEL, events, injections)
    kernel = NUTS(population, init_strategy=init_to_median, dense_mass=True)
    mcmc = MCMC(
        kernel, num_warmup=warmup, num_samples=draws, progress_bar=False, jit_model_args=True
    )
    mcmc.run(jax.random.key(0), data, fixed)
    return mcmc


if __name__ == "__main__":
    catalog = read_events(sys.argv[1], MODEL.columns), read_injections(sys.argv[2], MODEL.columns)
    sample(*catalog).print_summary(exclude_deterministic=False)
