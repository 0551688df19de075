"""Whether pixels recover a correlation of mass with redshift in a mock, and invent none."""

import numpy as np

import storage
from benchmarks.common import run_experiments

# The index of the primary mass changes with the redshift by this much, in each mock.
SLOPES = {"correlated": -2.5, "uncorrelated": 0}
BINS = 12
Z_MAX = 1.2
LIGHTEST, HEAVIEST = 6, 80


def true_field(slope):
    """ln R for R ~ (1 + z)^2.7 m^-(1.8 + slope z) in ln m, normalised at each redshift."""
    ln_masses = (np.arange(BINS)[:, None] + 0.5) / BINS * np.log(HEAVIEST / LIGHTEST)
    redshifts = (np.arange(BINS) + 0.5) / BINS * Z_MAX
    shares = np.exp(-(1.8 + slope * redshifts) * ln_masses)
    return np.log(shares / shares.sum(axis=0) * (1 + redshifts) ** 2.7).round(3)


def main():
    for name, slope in SLOPES.items():
        run_experiments(
            "study=fit",
            "model=pixels_mass_redshift",
            f"model.components.pixels.bins={BINS}",
            f"model.components.pixels.ranges.mass_1=[{LIGHTEST},{HEAVIEST}]",
            f"model.components.pixels.ranges.redshift=[0,{Z_MAX}]",
            f"model.simulated.pixels={true_field(slope).tolist()}",
            "catalog.size=150",
            "pe.samples=1000",
            "cut.max_variance=4",
            "store=pixels.zarr",
            f"name={name}",
        )
        draws = storage.open_results("pixels.zarr")["maps"]["rank_correlation_mass_1_redshift"]
        shares = np.exp(true_field(slope))
        shares /= shares.sum()
        ranks = [np.cumsum(each) - each / 2 - 0.5 for each in (shares.sum(1), shares.sum(0))]
        print(
            f"{name}: true {12 * ranks[0] @ shares @ ranks[1]:.2f}, found "
            f"{np.quantile(draws, [0.05, 0.5, 0.95]).round(2)}, "
            f"above zero in {np.mean(draws.values > 0):.1%}"
        )


if __name__ == "__main__":
    main()
