"""The GWTC-3 likelihood at the reference points, and against gwpopulation at random points."""

import json

import numpy as np

from benchmarks.common import MODEL, PRIORS, gwtc3_files, parser
from experiments.catalogs import read_events, read_injections
from experiments.population import Likelihood
from experiments.population.gwpopulation_adapter import GwpopulationLikelihood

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

    unit = np.random.default_rng(0).random((100 * POINTS, PRIORS.dimensions))
    points = PRIORS.points(unit[MODEL.allows(PRIORS.points(unit))][:POINTS])
    ours = likelihood(points)
    theirs = GwpopulationLikelihood(MODEL, *data, mass_grid=(4000, 8000))(points)
    report("random points of the prior", ours, theirs.ln_likelihood, theirs.variance)
    alone = np.isfinite(ours.ln_likelihood) != np.isfinite(theirs.ln_likelihood)
    print(f"zero on one side only: {ours.ln_likelihood[alone]}, {theirs.ln_likelihood[alone]}")


if __name__ == "__main__":
    main()
