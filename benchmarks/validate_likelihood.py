"""The GWTC-3 likelihood at the reference points, and against gwpopulation at random points."""

import json
from types import SimpleNamespace

import numpy as np
from scipy import special, stats

from benchmarks.common import gwtc3_files, parser
from experiments.catalogs import read_events, read_injections
from experiments.population import Likelihood, Model
from experiments.population.gwpopulation_adapter import GwpopulationLikelihood
from tests.support import MODEL, prior_points

POINTS = 100


def report(label, ours, ln_likelihood, variance):
    finite = np.isfinite(ln_likelihood) & np.isfinite(ours.ln_likelihood)
    errors = np.abs(ours.ln_likelihood[finite] - ln_likelihood[finite])
    print(
        f"{label}: {finite.sum()} points with support, ln L within {errors.max():.4f}, variance "
        f"within {np.abs(ours.variance[finite] / variance[finite] - 1).max():.2%}"
    )


def by_brute_force(point, events, injections):
    """ln L with the mass model written out in logarithms, on a grid of 2e5 nodes above mmin."""
    p = SimpleNamespace(**point)
    others = Model(MODEL.components[1:])

    def ln_taper(mass):
        x = np.clip((mass - p.mmin) / p.delta_m, 1e-12, 1 - 1e-12)
        return np.where(mass > p.mmin, special.log_expit(1 / (1 - x) - 1 / x), -np.inf)

    edges = p.mmin + np.geomspace(1e-5, 100 - p.mmin, 200_000)
    middles = (edges[1:] + edges[:-1]) / 2
    cells = p.beta * np.log(middles) + ln_taper(middles) + np.log(np.diff(edges))
    ln_pairing = np.logaddexp.accumulate(cells)
    peak = stats.truncnorm((p.mmin - p.mpp) / p.sigpp, (100 - p.mpp) / p.sigpp, p.mpp, p.sigpp)
    power_norm = (p.mmax ** (1 - p.alpha) - p.mmin ** (1 - p.alpha)) / (1 - p.alpha)

    def ln_weights(table):
        m1 = table["mass_1"].values
        m2 = table["mass_1"].values * table["mass_ratio"].values
        primary = (1 - p.lam) * (m1 <= p.mmax) * m1**-p.alpha / power_norm + p.lam * peak.pdf(m1)
        rest = m1 * m2**p.beta * others.density(table, point) / table["prior"].values
        return (
            np.log(primary * rest)
            + ln_taper(m1)
            + ln_taper(m2)
            - np.interp(m1, edges[1:], ln_pairing)
        )

    with np.errstate(divide="ignore"):
        per_event = ln_weights(events).reshape(events.sizes["event"], -1)
        ln_means = special.logsumexp(per_event, axis=1) - np.log(per_event.shape[1])
        ln_found = special.logsumexp(ln_weights(injections)) - np.log(injections.total_generated)
    return np.sum(ln_means - ln_found)


def main():
    shared = parser(__doc__).parse_args().shared
    events, injections = gwtc3_files(shared)
    data = read_events(events, MODEL.columns), read_injections(injections, MODEL.columns)
    likelihood = Likelihood(MODEL, *data)
    rows = json.loads((shared / "reference/gwtc3_likelihood.json").read_text())
    points = {name: [row["parameters"][name] for row in rows] for name in MODEL.parameters}
    expected = (np.array([row[name] for row in rows]) for name in ("ln_likelihood", "variance"))
    report("reference", likelihood(points), *expected)

    points = prior_points(0, POINTS)
    ours = likelihood(points)
    theirs = GwpopulationLikelihood(MODEL, *data, mass_grid=(6000, 3000))(points)
    same_support = np.isfinite(ours.ln_likelihood) == np.isfinite(theirs.ln_likelihood)
    print(f"zero on one side only: {np.sum(~same_support)} points")
    report("random points of the prior", ours, theirs.ln_likelihood, theirs.variance)
    rows = np.flatnonzero(np.isfinite(ours.ln_likelihood))
    exact = np.array(
        [by_brute_force({k: x[row] for k, x in points.items()}, *data) for row in rows]
    )
    errors = np.array([ours.ln_likelihood[rows], theirs.ln_likelihood[rows]]) - exact
    apart = np.abs(errors[0] - errors[1]) > 0.03
    print(f"elsewhere, ours is within {np.abs(errors[0, ~apart]).max():.4f} of brute force")
    for value, own, peer in zip(exact[apart], *errors[:, apart], strict=True):
        print(f"at ln L = {value:.1f}, ours is off by {own:+.4f} and gwpopulation by {peer:+.4f}")


if __name__ == "__main__":
    main()
