"""The paper's full injection campaign, or its full mock catalog, with time, memory and size."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import run_experiments

COMMANDS = {
    "injections": ["study=injections", "injections.draws=640000000"],
    "catalog": ["study=pe", "pe=approximate", "catalog.size=1600", "pe.samples=15000"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=COMMANDS)
    command = COMMANDS[parser.parse_args().job]
    with TemporaryDirectory() as store:
        cost = run_experiments(*command, f"store={store}")
        size = sum(path.stat().st_size for path in Path(store).rglob("*"))
    print(f"{cost}, store {size / 1e9:.2f} GB")
