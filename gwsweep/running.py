"""Runs a command from Python, and opens its result."""

import json
import os
import signal
import subprocess
import sys
import warnings
from collections import deque
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from experiments.commands.outcome import BAD_INPUT, RUN_FILE_VARIABLE
from experiments.errors import InputError
from storage import open_results

# Enough of the output's end to hold every error line that a command prints.
_LINES_KEPT = 30
# A terminal and Jupyter interrupt the command themselves. It needs this long to stop its actors.
_STOP_SECONDS = 10


class RunFailedError(RuntimeError):
    """A command ended without a result. The message is the end of its output."""


def run(*overrides: str) -> xr.DataTree | None:
    """Run a command, as `gwsweep` does in a shell.

    The command gets a process of its own. So it needs nothing from a notebook's event loop, and
    does not change how JAX or Ray are set up there.

    Parameters
    ----------
    *overrides
        The arguments of the command line, one in each string, such as "study=fit" or "-m".

    Returns
    -------
    xarray.DataTree or None
        The run, opened lazily. A command that makes none, such as a dry run, gives None.

    Raises
    ------
    InputError
        If a file or a setting is unusable.
    RunFailedError
        If every cell failed, or Hydra rejected an override.

    Warns
    -----
    RuntimeWarning
        If some cells failed or did not converge. The coordinate `status` says which.
    """
    with TemporaryDirectory(prefix="gwsweep-") as folder:
        run_file = Path(folder, "run.json")
        status, last_lines = _run_command(overrides, {RUN_FILE_VARIABLE: str(run_file)})
        made = json.loads(run_file.read_text()) if run_file.exists() else None
    if made is not None:
        if status != 0:
            message = f"run {made['name']} has cells that failed or did not converge"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return open_results(made["store"], made["id"])
    if status == 0:
        return None
    if status == BAD_INPUT:
        raise InputError("".join(last_lines).rpartition("error: ")[2].strip())
    raise RunFailedError("".join(last_lines).strip())


def _run_command(arguments: tuple[str, ...], variables: dict[str, str]) -> tuple[int, deque[str]]:
    """Pass the command's output on to `sys.stdout`, and return its status and last lines."""
    last_lines = deque[str](maxlen=_LINES_KEPT)
    with subprocess.Popen(
        [sys.executable, "-u", "-m", "experiments", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env=os.environ | variables,
    ) as process:
        assert process.stdout is not None
        try:
            for line in process.stdout:
                print(line, end="", flush=True)
                last_lines.append(line)
        except KeyboardInterrupt:
            try:
                process.communicate(timeout=_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
                process.communicate()
            raise
    return process.returncode, last_lines
