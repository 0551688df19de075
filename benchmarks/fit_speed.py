"""The likelihood and a whole GWTC-3 fit, against gwpopulation in float32, in one run."""

import time
from tempfile import TemporaryDirectory

import jax
import numpy as np
from gwpopulation.experimental.jax import JittedLikelihood

from benchmarks.common import (
    gwtc3_files,
    gwtc3_overrides,
    parser,
    run_experiments,
)
from experiments.catalogs import event_catalog, injection_set, read_events, read_injections
from experiments.population import Likelihood
from experiments.population.gwpopulation_adapter import GwpopulationLikelihood
from tests.support import INJECTED, MODEL, TRUTH

# Counted for bilby + dynesty on GWTC-3: 500 live points, acceptance-walk, naccept 5.
PEER_CALLS = 258_117


def synthetic(events, samples, found):
    rng = np.random.default_rng(0)

    def table(size):
        drawn = MODEL.draw(rng, INJECTED, size)
        return drawn | {"prior": MODEL.density(drawn, INJECTED)}

    catalog = event_catalog(table(events * samples), [samples] * events)
    return catalog, injection_set(table(found), 100 * found, 1)


def cpu_seconds(function):
    started = time.process_time()
    function()
    return time.process_time() - started


def compare(label, data, batch):
    """Time both sides in alternation, and return the peer's median CPU time per point."""
    rng = np.random.default_rng(1)
    points = {name: x * rng.uniform(0.9, 1, batch) for name, x in TRUTH.items()}
    singles = [{name: float(x[row]) for name, x in points.items()} for row in range(16)]
    jax.clear_caches()
    ours = Likelihood(MODEL, *data)
    first_call = cpu_seconds(lambda: ours({name: x[:2] for name, x in points.items()}))
    peer = JittedLikelihood(GwpopulationLikelihood(MODEL, *data, precision=np.float32).native)
    peer_first_call = cpu_seconds(lambda: peer.log_likelihood_ratio(singles[0]))
    rounds = [
        (
            cpu_seconds(lambda: ours(points)) / batch,
            cpu_seconds(lambda: [peer.log_likelihood_ratio(p) for p in singles]) / len(singles),
        )
        for _ in range(7)
    ]
    own, theirs = np.median(rounds, axis=0)
    print(
        f"{label}: {own * 1e3:.2f} ms a point, gwpopulation {theirs * 1e3:.1f} ms: "
        f"{theirs / own:.1f}x. First call, with compiling: {first_call:.1f} s against "
        f"{peer_first_call:.1f} s"
    )
    return theirs


def main():
    shared = parser(__doc__).parse_args().shared
    events, injections = gwtc3_files(shared)
    data = read_events(events, MODEL.columns), read_injections(injections, MODEL.columns)
    peer_seconds = PEER_CALLS * compare("GWTC-3", data, 1024)
    compare("153 x 5000 + 1e6", synthetic(153, 5000, 10**6), 256)
    compare("10 x 1000 + 1e4", synthetic(10, 1000, 10**4), 4096)
    print(f"bilby + dynesty + gwpopulation, extrapolated: {peer_seconds:.0f} CPU-s")
    for cut in ("cut=variance", "cut=effective_samples"):
        with TemporaryDirectory() as store:
            command = [*gwtc3_overrides(shared), cut, "seed=1", f"store={store}"]
            cost, repeat = run_experiments(*command), run_experiments(*command)
        print(f"whole command, {cut}: {cost}: {peer_seconds / cost.cpu:.0f}x")
        print(f"repeated: {repeat.wall:.1f} s")


if __name__ == "__main__":
    main()
