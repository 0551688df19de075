"""Flexible models and the gradient sampler on GWTC-3, and the search for missed modes.

`splines` and `pixels` time a gradient beside their peers; `pixels` needs the package pixelpop.
`numpyro` compares whole fits with NUTS, and `reference` a parametric fit with the reference's.
"""

import json
import time
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro.infer import MCMC, NUTS, init_to_value
from numpyro.infer.util import initialize_model
from scipy import linalg

from benchmarks.common import gwtc3_files, parser
from benchmarks.flexible_peers import dense_likelihood, dense_splines, pixelpop_model
from benchmarks.peer import cpu_seconds
from benchmarks.validate_fit import compare
from experiments import population as pop
from experiments.catalogs import in_cosmology, read_events, read_injections
from experiments.population.approximation import ApproximateLikelihood
from experiments.population.posterior import sample_posterior
from experiments.sampling import AdaptiveSampler, GradientSampler
from experiments.sampling.gradient.checks import least_effective_size
from tests.support import MODEL, PRIORS, Preset
from tests.toy_targets import HIDDEN_MODES, Normals

CHAINS = GradientSampler.chains


def catalog(shared):
    events, injections = gwtc3_files(shared)
    return read_events(events, MODEL.columns), read_injections(injections, MODEL.columns)


def our_gradient(preset, data):
    """A function that takes one gradient of ln L and of the margin for each chain."""
    approximation = ApproximateLikelihood.of(preset.model, preset.priors, pop.VarianceCut(), *data)
    normals = 0.2 * np.random.default_rng(0).normal(size=(CHAINS, preset.priors.dimensions))
    gradient = jax.jit(jax.grad(lambda x, function: sum(function(x)).sum()))

    def call():
        with jax.enable_x64():
            return gradient(normals, approximation)

    return call


def report_speed(ours, theirs):
    def seconds(function):
        return cpu_seconds(lambda: [jax.block_until_ready(function()) for _ in range(5)]) / 5

    own, peer = np.median([(seconds(ours) / CHAINS, seconds(theirs)) for _ in range(8)][1:], axis=0)
    print(f"a gradient: {own * 1e3:.2f} ms, the peer's {peer * 1e3:.1f} ms: {peer / own:.1f}x")


def splines(shared):
    preset, data = Preset("b_splines"), catalog(shared)
    dense = dense_splines(preset.model, *data)
    total = data[1].attrs["total_generated"]
    gradient = jax.jit(jax.grad(lambda x, dense: sum(dense_likelihood(x, dense, total))))
    coefficients = jnp.zeros(preset.priors.dimensions)
    report_speed(our_gradient(preset, data), lambda: gradient(coefficients, dense))


def pixels(shared):
    numpyro.enable_x64()
    preset, data = Preset("pixels_mass_redshift"), catalog(shared)
    model = pop.Model((replace(preset.model.components[0], cosmology="Planck15_LAL"),))
    ours = pop.likelihood_data(model, *data)
    theirs, arguments, _ = pixelpop_model(*data, [])

    def their_ln_likelihood(field):
        """pixelpop's Poisson likelihood, with the overall rate taken out."""
        values = {"merger_rate_density": field, "lnsigma": 0.0}
        trace = numpyro.handlers.trace(numpyro.handlers.substitute(theirs, values))
        sites = trace.get_trace(*arguments)
        expected = sites["Nexp"]["value"]
        return (
            sites["log_likelihood"]["value"] + expected - data[0].sizes["event"] * jnp.log(expected)
        )

    def our_ln_likelihood(field):
        return pop.ln_likelihood({"pixel_scale": 1.0, "pixels": field}, ours)

    # pixelpop drops the samples in bins without injections, so the rate there is set to nothing.
    found = in_cosmology(data[1], "Planck15_LAL")
    samples = {name: found[name].values for name in model.columns}
    bins = model.components[0].cells(samples)[np.isfinite(model.kernel.ln_base(samples))]
    empty = np.bincount(bins, minlength=900).reshape(30, 30) == 0
    for field in np.random.default_rng(0).normal(size=(3, 30, 30)) - 50 * empty:
        (a, da), (b, db) = (
            jax.value_and_grad(f)(field) for f in (our_ln_likelihood, their_ln_likelihood)
        )
        print(f"ln L differs by {a - b:.1e}, and its gradient by {np.abs(da - db).max():.1e}")

    theirs, arguments, start = pixelpop_model(*data, ["mass_ratio", "a", "t"])
    found = initialize_model(
        jax.random.key(0), theirs, model_args=arguments, init_strategy=init_to_value(values=start)
    )
    gradient = jax.jit(jax.grad(found.potential_fn))
    report_speed(our_gradient(preset, data), lambda: gradient(found.param_info.z))


def with_numpyro(shared):
    """Splines of 41 parameters and a quarter of the samples, so that NUTS can finish."""
    masses, spins, tilts, redshifts = Preset("b_splines").model.components
    model = pop.Model(
        (
            replace(masses, mass_coefficients=16, ratio_coefficients=6),
            *(replace(part, coefficients=6) for part in (spins, tilts, redshifts)),
        )
    )
    priors = pop.Priors.parse(model, Preset("b_splines").config.priors)
    events, injections = catalog(shared)
    counts = events["sample_count"].values
    kept = np.concatenate([np.arange(count) < 800 for count in counts])
    events = events.isel(sample=kept).assign(sample_count=("event", np.minimum(counts, 800)))
    limit = 2.0

    settings = pop.FitSettings(model, priors, pop.VarianceCut(limit), GradientSampler())
    weighted = sample_posterior(settings.sampling, events, injections)
    ours = model.as_table(priors.points(weighted["unit"].values))
    our_rate = float(weighted["effective_samples"] / weighted["seconds"])
    print(f"ours: {weighted['effective_samples'].item():.0f} in {weighted['seconds'].item():.0f} s")

    def walk(size, step, sigma, order):
        differences = np.diff(np.eye(size), order, axis=0)
        return differences.T @ differences / step**2 + np.eye(size) / sigma**2

    blocks = (
        walk(16, 1, 15, 1),
        walk(6, 1, 5, 1),
        *[walk(6, 0.2, 5, 2)] * 2,
        1 / 9,
        walk(6, 1, 1, 2),
    )
    # The peer gets the prior's own scaling, without which it would be far slower.
    root = jnp.array(np.linalg.cholesky(np.linalg.inv(linalg.block_diag(*blocks))))

    def population(dense):
        normals = numpyro.sample("normals", numpyro.distributions.Normal().expand([len(root)]))
        coefficients = numpyro.deterministic("coefficients", root @ normals)
        value, variance = dense_likelihood(coefficients, dense, injections.attrs["total_generated"])
        numpyro.deterministic("variance", variance)
        # pixelpop's taper. Dropping the draws beyond the limit then gives the hard cut.
        numpyro.factor("likelihood", value - (jnp.maximum(variance / limit - 1, 0) / 0.1) ** 2)

    dense = dense_splines(model, events, injections)
    started = time.process_time()
    kernel = NUTS(population, init_strategy=init_to_value(values={"normals": jnp.zeros(len(root))}))
    mcmc = MCMC(kernel, num_warmup=300, num_samples=1000, progress_bar=False, jit_model_args=True)
    mcmc.run(jax.random.key(0), dense)
    draws = jax.tree.map(np.asarray, mcmc.get_samples())
    seconds = time.process_time() - started
    theirs = draws["coefficients"][draws["variance"] < limit]
    effective = least_effective_size(theirs[:, None])
    print(
        f"NUTS: {effective:.0f} in {seconds:.0f} s; ours is {our_rate * seconds / effective:.1f}x"
    )

    # Differences of neighbours, since a spline's level is only the prior's.
    ours, theirs = np.diff(ours), np.diff(theirs)
    shifts = np.abs(ours.mean(0) - theirs.mean(0)) / ours.std(0)
    ratios = theirs.std(0) / ours.std(0)
    print(f"means within {shifts.max():.2f} std, widths {ratios.min():.2f} to {ratios.max():.2f}")


def reference(shared):
    settings = pop.FitSettings(MODEL, PRIORS, pop.VarianceCut(4), GradientSampler())
    tree = pop.fit_population(settings, *catalog(shared))
    print(f"converged: {bool(tree['diagnostics']['converged'])}")
    references = json.loads((shared / "reference/gwtc3_posterior.json").read_text())
    compare(tree, references["max_variance_4"])


def modes(shared):
    for case, arguments in HIDDEN_MODES.items():
        target = Normals(*arguments)
        results = [AdaptiveSampler().sample(target, np.random.default_rng(n)) for n in range(10)]
        found = sum(abs(each.ln_evidence) < 0.1 and not each.problems for each in results)
        print(f"{case}: found in {found} of 10 seeds")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (splines, pixels, reference, modes)}
    jobs["numpyro"] = with_numpyro
    arguments = parser(__doc__)
    arguments.add_argument("job", choices=jobs)
    options = arguments.parse_args()
    jobs[options.job](options.shared)
