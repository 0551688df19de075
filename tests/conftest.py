import os

import pytest
from hypothesis import settings

from tests.support import INJECTED, MODEL, ROOT, SHARED, TRUTH

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
# Actors and commands must find the tests' own tasks, whatever the working directory.
os.environ["PYTHONPATH"] = str(ROOT)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"needs the reference data in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def gwtc3(shared):
    from experiments.catalogs import read_events, read_injections

    folder = shared / "data" / "gwtc3"
    return (
        read_events(folder / "events.h5", MODEL.columns),
        read_injections(folder / "injections.h5", MODEL.columns),
    )


@pytest.fixture(scope="session")
def small_catalog():
    from experiments.simulation.toy import toy_events, toy_injections

    return toy_events(MODEL, TRUTH, 12, 400, seed=1), toy_injections(MODEL, INJECTED, 100_000, 1)
