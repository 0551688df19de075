"""The GWTC-3 likelihood at the reference points, and against gwpopulation at random points."""

import json

import numpy as np

from benchmarks.common import gwtc3_files, parser
from experiments.catalogs import read_events, read_injections
from experiments.population import Likelihood
from experiments.population.gwpopulation_adapter import GwpopulationLikelihood
from experiments.population.likelihood import Estimate
from tests.support import MODEL, prior_points

POINTS = 100


def report(label, ours, ln_likelihood, variance):
    finite = np.isfinite(ln_likelihood) & np.isfinite(ours.ln_likelihood)
    errors = np.abs(ours.ln_likelihood[finite] - ln_likelihood[finite])
    print(
        f"{label}: {finite.sum()} points with support, ln L within {errors.max():.4f}, variance "
        f"within {np.abs(ours.variance[finite] / variance[finite] - 1).max():.2%}"
    )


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
    # In the foot of the taper the density changes by large factors between grid nodes.
    secondaries = (data[0]["mass_1"] * data[0]["mass_ratio"]).values.reshape(69, -1)
    in_foot = secondaries.max(axis=1).min() < points["mmin"] + 0.05 * points["delta_m"]
    for label, rows in (("random points", ~in_foot), ("an event in the taper's foot", in_foot)):
        some = Estimate(*(values[rows] for values in ours))
        report(label, some, theirs.ln_likelihood[rows], theirs.variance[rows])
        print(f"  highest ln L: {some.ln_likelihood.max():.0f}")


if __name__ == "__main__":
    main()
