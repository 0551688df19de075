"""`pe=fast`: a P-P test, the effect of the truth-centred windows, and its cost."""

import argparse
import time
from dataclasses import replace
from itertools import count, islice

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import storage
from benchmarks.common import run_experiments
from experiments.pe.analysis import analyse
from experiments.pe.event import PARAMETERS, as_sources
from experiments.pe.fast import FastPe
from experiments.pe.priors import EventPriors
from experiments.population.recovery import joint_credible_level, pp_p_values
from experiments.simulation.network import START_TIME
from tests.pe import draw_source, event_of, largest_tension, truth_ranks
from tests.simulated import make_instrument
from tests.support import TRUTH


def is_detected(event, time):
    """By four fixed templates. A choice by the data alone leaves the ranks uniform."""
    segment = event.segment
    best = 0
    for chirp_mass in (22.0, 28.0, 35.0, 44.0):
        source = draw_source(0, chirp_mass=chirp_mass, mass_ratio=0.8, a_1=0.0, a_2=0.0)
        source = as_sources({name: np.array([value]) for name, value in source.items()})
        template = event.waveform.on_segment(source, segment.duration)[0, 0]
        spectra = np.zeros((3, 2**16), complex)
        spectra[:, segment.bins] = segment.weights * segment.strain * template.conj()
        times = segment.start_time + np.arange(2**16) / 2**16 * segment.duration
        series = np.fft.ifft(spectra, norm="forward")[:, np.abs(times - time) < 0.15]
        loudest = np.abs(series).max(axis=1) ** 2 / (segment.weights @ np.abs(template) ** 2)
        best = max(best, loudest.sum())
    return best > 10**2


def pp(_):
    tables = []
    priors = EventPriors((20.0, 50.0), (0.125, 1.0), (1200.0, 4000.0), START_TIME)
    instrument = make_instrument()
    events = (event_of(instrument, draw_source(seed, priors)) for seed in count())
    for event in islice((event for event in events if is_detected(event, priors.time)), 100):
        tables.append(truth_ranks(event, priors))
        if len(tables) % 10 == 0:
            ranks, narrowed = np.transpose(tables, (1, 2, 0))
            worst = PARAMETERS[stats.kstest(ranks, "uniform", axis=1).pvalue.argmin()]
            print(
                f"{len(tables)} events, {time.process_time():.0f} CPU-s: p of ranks and coverage "
                f"{pp_p_values(ranks)[1:]}, narrowed {pp_p_values(narrowed)[1:]}; "
                f"least uniform: {worst}",
                flush=True,
            )


def windows(_):
    for seed, chirp_mass in ((1, 35.0), (0, 8.0)):
        event = event_of(make_instrument(), draw_source(seed, chirp_mass=chirp_mass), snr=13)
        centred = EventPriors.about(event.reference)
        wide = replace(
            centred, chirp_mass=(chirp_mass / 3, 4 * chirp_mass), luminosity_distance=(10, 3e4)
        )
        priors = enumerate((centred, replace(wide, time=wide.time + 0.03)))
        both = [analyse(event, each, FastPe(4000), (seed, n)).posterior for n, each in priors]
        print(f"chirp mass {chirp_mass}: 45 quantiles within {largest_tension(*both):.1f} sigma")


def extremes(_):
    for label, snr, changes in (
        ("SNR 60", 60, {"chirp_mass": 25.0}),
        ("5 + 4", 15, {"chirp_mass": 3.89, "mass_ratio": 0.8}),
    ):
        event = event_of(make_instrument(), draw_source(200, **changes), snr)
        found = analyse(event, EventPriors.about(event.reference), FastPe(), (0, 0))
        print(f"{label}: {found.seconds:.0f} CPU-s, ln L within {found.likelihood_error:.3f}")


def speed(store):
    print(run_experiments("study=pe", "pe=fast", "catalog.size=20", "seed=12", f"store={store}"))
    diagnostics = storage.open_results(store)["diagnostics"]
    for name in ("seconds", "effective_samples", "likelihood_error", "widenings"):
        print(name, np.quantile(diagnostics[name], [0, 0.5, 1]).round(3))


def recovery(store):
    simulation = (
        "study=fit",
        "catalog.size=50",
        "pe=fast",
        "pe.samples=2000",
        "injections.draws=3000000",
    )
    run_experiments(
        *simulation, "cut.max_variance=4", "sampler.effective_samples=2000", f"store={store}"
    )
    tree = storage.open_results(store)
    truth = TRUTH | {"rate": float(tree["summary"]["true_rate"])}
    print(f"the truth is on the joint {joint_credible_level(tree['posterior'], truth):.0%} contour")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (pp, windows, extremes, speed, recovery)}
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("job", choices=jobs)
    arguments.add_argument("--store", default="pe.zarr")
    options = arguments.parse_args()
    with threadpool_limits(1):
        jobs[options.job](options.store)
