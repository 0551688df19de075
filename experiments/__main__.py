"""`python -m experiments`: compose the config, run the study, print where the results are."""

import os
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import hydra
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from experiments.commands.outcome import INTERRUPTED
from experiments.commands.overrides import with_implied_choices
from experiments.config import Config

_CONF = Path(__file__).resolve().parent.parent / "conf"


@cache
def _scratch_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="gwsweep-hydra-")


# Hydra gets the defaults without their types. jobs.py checks those, and takes 6e6 for an integer.
_DEFAULTS = OmegaConf.to_container(OmegaConf.structured(Config))
ConfigStore.instance().store("schema", _DEFAULTS, replace=True)
OmegaConf.register_resolver("scratch_folder", lambda: _scratch_folder().name, replace=True)


@hydra.main(str(_CONF), "config")
def main(composed: DictConfig | list[DictConfig]) -> None:
    """Run one job, or all jobs of a multirun."""
    # Checking a user's model runs JAX here, which would claim the memory that GPU actors need.
    os.environ["JAX_PLATFORMS"] = "cpu"
    try:
        # Imported late, so that --help and mistyped keys are answered at once.
        from experiments.commands.run import run_command

        sys.exit(run_command(composed))
    except KeyboardInterrupt:
        print("Interrupted. Finished tasks are kept; the same command resumes.", file=sys.stderr)
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    groups = [folder.name for folder in _CONF.iterdir() if folder.is_dir()]
    sys.argv[1:] = with_implied_choices(sys.argv[1:], groups)
    main()
