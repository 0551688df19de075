"""Whether pixels recover a correlation of mass with redshift in a mock, and invent none."""

import argparse

import numpy as np

import storage
from benchmarks.common import run_experiments

BINS = 12
Z_MAX = 1.2
MASSES = np.geomspace(6, 80, BINS + 1)
REDSHIFTS = np.linspace(0, Z_MAX, BINS + 1)
_LN_MASSES = np.log(MASSES[1:] * MASSES[:-1])[:, None] / 2
_Z = (REDSHIFTS[1:] + REDSHIFTS[:-1]) / 2
#: ln R in each pixel: a peak that moves up with the redshift, and a power law that does not.
FIELDS = {
    "correlated": np.logaddexp(-(((_LN_MASSES - np.log(25) - _Z) / 0.25) ** 2) / 2, -5),
    "uncorrelated": -1.8 * _LN_MASSES + 2.7 * np.log1p(_Z),
}


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("mock", choices=FIELDS)
    arguments.add_argument("overrides", nargs="*")
    options = arguments.parse_args()
    field = FIELDS[options.mock].round(3)
    run_experiments(
        "study=fit",
        "model=pixels_mass_redshift",
        f"model.components.pixels.bins={BINS}",
        "model.components.pixels.ranges.mass_1=[6,80]",
        f"model.components.pixels.ranges.redshift=[0,{Z_MAX}]",
        f"model.simulated.pixels={field.tolist()}",
        "catalog.size=150",
        "pe.samples=1000",
        "cut.max_variance=4",
        "store=pixels.zarr",
        *options.overrides,
    )
    maps = storage.open_results("pixels.zarr")["maps"]
    draws = maps["rank_correlation_mass_1_redshift"]
    ends = maps[f"{draws.name}_range"].values
    inside = [
        (x > low) & (x < high)
        for x, (low, high) in zip((np.exp(_LN_MASSES[:, 0]), _Z), ends, strict=True)
    ]
    shares = np.exp(field[np.ix_(*inside)])
    shares /= shares.sum()
    ranks = [np.cumsum(each) - each / 2 - 0.5 for each in (shares.sum(1), shares.sum(0))]
    print(
        f"{draws.long_name}: true {12 * ranks[0] @ shares @ ranks[1]:.2f}, found "
        f"{np.quantile(draws, [0.05, 0.5, 0.95]).round(2)}, "
        f"above zero in {np.mean(draws.values > 0):.1%}"
    )


if __name__ == "__main__":
    main()
