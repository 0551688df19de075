"""Found shares and counts against the reference values; the prefilter; a large P-P test."""

from dataclasses import replace

import numpy as np

from benchmarks.common import parser
from experiments.population import BetaSpins, Model
from experiments.simulation.curve_files import NoiseFile
from experiments.simulation.instrument import Instrument
from experiments.simulation.noise_curves import file_psd
from tests.simulated import (
    DRAW_MODEL,
    campaign,
    extreme_campaigns,
    make_instrument,
    pp_test,
    without_prefilter,
)
from tests.support import TRUTH

DRAWS = 2_400_000
THRESHOLDS = (12, 13, 14, 15, 20, 30)
# The found share, events in ten years at a rate of 15.4, and events per 1600 above THRESHOLDS.
REFERENCES = {
    ("files", "complex"): (0.0162, 1621, 1192, 915, 713, 568, 225, 61),
    ("files", "real"): (0.0156, 1553, 1202, 929, 728, 579, 232, 63),
    ("T1800545", "complex"): (0.0194, 1927, 1184, 913, 714, 570, 222, 61),
}
RELATIVE_ERRORS = np.array([0.01, 0.01, 0.01, 0.01, 0.01, 0.01, 0.025, 0.05])


def compare_with_references(shared):
    named = make_instrument()
    files = ("aligo_O4low.txt", "aligo_O4low.txt", "avirgo_O4high_NEW.txt")
    paths = [shared / "data/noise_curves" / name for name in files]
    psds = np.array([file_psd(NoiseFile(path), named.network.frequencies) for path in paths])
    from_files = Instrument.calibrate(replace(named.network, psds=psds), named.waveform)
    mass, _, *others = DRAW_MODEL.components
    for (curves, statistic), expected in REFERENCES.items():
        instrument = from_files if curves == "files" else named
        _, counts = campaign(statistic=statistic).search(instrument, 0, DRAWS)
        true = campaign(TRUTH, Model((mass, BetaSpins(), *others)), statistic=statistic)
        snrs = true.search(instrument, 0, DRAWS)[0]["snr"]
        events = 15.4 * true.population.mergers_per_unit_rate() * snrs.size / DRAWS
        ours = [counts["found"] / DRAWS, events, *(1600 * np.mean(snrs > t) for t in THRESHOLDS)]
        sigmas = (np.array(ours) / expected - 1) / RELATIVE_ERRORS
        print(
            f"{curves}, {statistic}: {ours[0]:.4f} {np.round(ours[1:])}, sigmas {sigmas.round(1)}"
        )
        print(f"  {dict(counts)}")


def compare_prefilters():
    instrument = make_instrument()
    for name, original in ({"paper": campaign()} | extreme_campaigns()).items():
        draws = 1_000_000 if name == "paper" else 100_000
        found, counts = original.search(instrument, 0, draws)
        everything, _ = without_prefilter(original).search(instrument, 0, draws)
        same = np.array_equal(found["draw_index"], everything["draw_index"])
        print(f"{name}: identical found set: {same}; {dict(counts)}")


def run_pp_tests():
    for name, changes in (("paper", {}), ("near equal mass", {"beta": 15})):
        exact, narrowed = pp_test(make_instrument(), campaign(changes, seed=2), 600, 2000)
        print(f"P-P, {name}: p (ranks, coverage) = {exact}; narrowed by 1.5: {narrowed}")


if __name__ == "__main__":
    compare_with_references(parser(__doc__).parse_args().shared)
    compare_prefilters()
    run_pp_tests()
