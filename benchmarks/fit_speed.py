"""The likelihood and a whole GWTC-3 fit, against gwpopulation in float32, in one run."""

from tempfile import TemporaryDirectory

import jax
import numpy as np

from benchmarks.common import (
    gwtc3_files,
    gwtc3_overrides,
    parser,
    run_experiments,
)
from benchmarks.peer import cpu_seconds, timed_peer
from benchmarks.synthetic import synthetic
from experiments.catalogs import read_events, read_injections
from experiments.population import Likelihood
from tests.support import MODEL, TRUTH

# Counted for bilby + dynesty on GWTC-3: 500 live points, acceptance-walk, naccept 5.
PEER_CALLS = 258_117


def compare(label, data, batch, models=(MODEL, MODEL), centre=TRUTH, rounds=7):
    """Time both sides in alternation, and return the peer's median CPU time per point."""
    rng = np.random.default_rng(1)
    points = {name: x * rng.uniform(0.9, 1, batch) for name, x in centre.items()}
    singles = [{name: float(points[name][n]) for name in models[1].parameters} for n in range(16)]
    points = {name: points[name] for name in models[0].parameters}
    assert models[0].allows(points).all()
    jax.clear_caches()
    ours = Likelihood(models[0], *data)
    first_call = cpu_seconds(lambda: ours({name: x[:2] for name, x in points.items()}))
    with timed_peer(models[1], data) as peer:
        peer_first_call = peer(singles[:1])
        times = [(cpu_seconds(lambda: ours(points)) / batch, peer(singles)) for _ in range(rounds)]
    own, theirs = np.median(times, axis=0)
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
            cost = run_experiments(*command)
            repeat = run_experiments(*command)
        print(f"whole command, {cut}: {cost}: {peer_seconds / cost.cpu:.0f}x")
        print(f"repeated: {repeat.wall:.1f} s")


if __name__ == "__main__":
    main()
