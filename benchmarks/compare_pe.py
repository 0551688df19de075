"""`pe=fast` against a converged `pe=bilby`, on a light or a heavy event. Takes about an hour."""

import argparse
import pickle
from functools import reduce
from pathlib import Path

import numpy as np
from scipy.spatial.distance import jensenshannon
from threadpoolctl import threadpool_limits

from experiments.pe.analysis import analyse
from experiments.pe.bilby_adapter import BilbyPe
from experiments.pe.event import PARAMETERS
from experiments.pe.fast import FastPe
from experiments.pe.posterior import EventPosterior
from experiments.pe.priors import EventPriors
from tests.pe import draw_source, event_of
from tests.simulated import make_instrument

# The seed, the chirp mass and bilby's epsilon.
EVENTS = {"light": (300, 8.0, 0.1), "heavy": (301, 40.0, 0.1)}
BINS = 20


class FileCheckpoint:
    def __init__(self, path):
        self.path = path

    def load(self):
        return self.path.read_bytes() if self.path.exists() else None

    def save(self, state):
        self.path.with_suffix(".new").write_bytes(state)
        self.path.with_suffix(".new").replace(self.path)


def divergences(first, second):
    """Jensen-Shannon divergences in nats, over bins of equal mass, and what noise alone gives."""
    found = {}
    for name in PARAMETERS:
        shares = np.arange(1, BINS) / BINS
        edges = np.quantile(
            first.samples[name], shares, weights=first.weights, method="inverted_cdf"
        )
        masses = [
            np.bincount(np.searchsorted(edges, each.samples[name]), each.weights, BINS)
            for each in (first, second)
        ]
        found[name] = jensenshannon(*masses) ** 2
    return found, (BINS - 1) / 8 * (1 / first.effective_samples + 1 / second.effective_samples)


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("event", choices=EVENTS)
    arguments.add_argument("--accepted-steps", type=int, default=60)
    arguments.add_argument("--runs", type=int, default=1, help="of bilby, which are pooled")
    arguments.add_argument("--folder", type=Path, default=".", help="for checkpoints and results")
    options = arguments.parse_args()
    seed, chirp_mass, epsilon = EVENTS[options.event]
    event = event_of(make_instrument(), draw_source(seed, chirp_mass=chirp_mass), snr=12)
    bilby = BilbyPe(15_000, 500, options.accepted_steps, epsilon, "subspace")
    methods = [("fast", FastPe(), 0), *((f"bilby{n}", bilby, n) for n in range(options.runs))]
    posteriors = []
    for name, method, run in methods:
        path = options.folder / f"{options.event}_{name}.pickle"
        if not path.exists():
            checkpoint = FileCheckpoint(path.with_suffix(".resume"))
            priors = EventPriors.about(event.reference)
            analysis = analyse(event, priors, method, (run, seed), checkpoint, widen=False)
            path.write_bytes(pickle.dumps(analysis))
        analysis = pickle.loads(path.read_bytes())
        posteriors.append(found := analysis.posterior)
        print(
            f"{name}: ln Z {found.ln_evidence:.2f} +- {found.ln_evidence_error:.2f}, "
            f"{found.effective_samples:.0f} effective samples, {found.likelihood_calls} calls, "
            f"{analysis.seconds:.0f} CPU-s, ln L within {analysis.likelihood_error:.3f}",
            flush=True,
        )
    fast, *runs = posteriors
    pairs = {"fast against bilby": (fast, reduce(EventPosterior.merged, runs))}
    pairs |= {"bilby against itself": runs[:2]} if len(runs) > 1 else {}
    for label, pair in pairs.items():
        found, noise = divergences(*pair)
        print(f"{label}: Jensen-Shannon divergences beyond the sampling noise of {noise:.4f}")
        for name, value in found.items():
            print(f"{name:>20} {value - noise:+.4f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
