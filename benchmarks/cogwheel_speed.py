"""Effective samples per CPU-second of `pe=fast` and of cogwheel, on one strain of SNR 16.

cogwheel is no dependency of the project: `pip install cogwheel-pe nautilus-sampler` first.
It takes long on this edge-on source. Interrupt it to see how long it has run without finishing.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from cogwheel import data, sampling
from cogwheel.posterior import Posterior
from threadpoolctl import threadpool_limits

from experiments.pe.analysis import analyse
from experiments.pe.fast import FastPe
from experiments.pe.priors import EventPriors
from tests.pe import draw_source, event_of
from tests.simulated import make_instrument


def cogwheel_samples(event):
    segment = event.segment
    time_of_merger = event.reference["geocent_time"]
    size = int(1024 * segment.duration) + 1
    strain = np.zeros((3, size), complex)
    whitening = np.zeros((3, size))
    strain[:, segment.bins] = segment.strain
    whitening[:, segment.bins] = segment.psds**-0.5
    event_data = data.EventData(
        "mock",
        np.arange(size) / segment.duration,
        strain,
        whitening,
        [name[0] for name in event.network.names],
        time_of_merger,
        time_of_merger - segment.start_time,
    )
    posterior = Posterior.from_event(
        event_data, event.reference["chirp_mass"], "IMRPhenomXP", "IntrinsicLVCPrior"
    )
    with TemporaryDirectory() as folder:
        sampling.Nautilus(posterior, run_kwargs={"n_live": 1000, "n_eff": 10_000}).run(folder)
        return pd.read_feather(Path(folder, "samples.feather"))


def report(name, seconds, weights, chirp_masses):
    effective = weights.sum() ** 2 / np.sum(weights**2)
    edges = np.quantile(chirp_masses, [0.05, 0.5, 0.95], weights=weights, method="inverted_cdf")
    print(
        f"{name}: {effective:.0f} in {seconds:.0f} CPU-s; chirp mass {edges.round(2)}", flush=True
    )
    return effective / seconds


def main():
    event = event_of(make_instrument(), draw_source(400, chirp_mass=30.0), snr=16)
    ours = analyse(event, EventPriors.about(event.reference), FastPe(), (0, 0))
    found = ours.posterior
    rate = report("pe=fast", ours.seconds, found.weights, found.samples["chirp_mass"])
    started = time.process_time()
    try:
        samples = cogwheel_samples(event)
    except KeyboardInterrupt:
        raise SystemExit(f"stopped after {time.process_time() - started:.0f} CPU-s") from None
    seconds = time.process_time() - started
    peer = report("cogwheel", seconds, samples["weights"].values, samples["mchirp"].values)
    print(f"pe=fast is {rate / peer:.1f} times as quick")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
