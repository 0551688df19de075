import atexit
import os
import shutil
import tempfile
from importlib import import_module

import numpy as np
import pytest
from hypothesis import settings

from experiments.catalogs import event_catalog, injection_set, read_events, read_injections
from experiments.simulation.detection import Campaign, DetectionRule
from experiments.simulation.sources import Population
from tests.simulated import make_instrument, posterior_of
from tests.support import INJECTED, MODEL, ROOT, SHARED, TRUTH

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
# Messages then name settings by their config keys, whichever tests are run.
for study in ("catalog_variance", "threshold"):
    import_module(f"experiments.studies.{study}.study")
# Actors and commands must find the tests' own tasks, whatever the working directory.
os.environ["PYTHONPATH"] = str(ROOT)
# Commands would each compile the same kernels. pytest's workers inherit the first process's folder.
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = kernels = tempfile.mkdtemp(prefix="gwsweep-kernels-")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    atexit.register(shutil.rmtree, kernels, ignore_errors=True)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"needs the reference data in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def gwtc3(shared):
    folder = shared / "data" / "gwtc3"
    return (
        read_events(folder / "events.h5", MODEL.columns),
        read_injections(folder / "injections.h5", MODEL.columns),
    )


@pytest.fixture(scope="session")
def instrument():
    return make_instrument()


@pytest.fixture(scope="session")
def small_catalog(instrument):
    """Twelve events of 400 samples, and their injections."""
    observed = Campaign(Population(MODEL, TRUTH, 1.0), DetectionRule(), "catalog", 1)
    found, _ = observed.search(instrument, 0, 10_000)
    posteriors = [posterior_of(instrument, observed, found, row, 400) for row in range(12)]
    names = (*MODEL.columns, "prior", "weight")
    joined = {name: np.concatenate([samples[name] for samples in posteriors]) for name in names}
    # The same terms without a weight column, which the readers' tests add themselves.
    joined["prior"] /= joined.pop("weight")

    injected = Campaign(Population(MODEL, INJECTED, 1.0), DetectionRule(), "injections", 1)
    found, _ = injected.search(instrument, 0, 100_000)
    columns = {name: found[name] for name in MODEL.columns}
    columns["prior"] = MODEL.density(found, INJECTED)
    return event_catalog(joined, [400] * 12), injection_set(columns, 100_000, 1.0)


@pytest.fixture(scope="session")
def bucket():
    from tests.bucket import local_bucket

    with local_bucket() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server
