"""Gravitational-wave population studies: what a notebook or a script imports.

Examples
--------
>>> import gwsweep
>>> tree = gwsweep.run("study=fit", "data=gwtc3", "data.folder=downloads")
>>> tree = gwsweep.open_results("results.zarr")
"""

from experiments.errors import InputError
from gwsweep.running import RunFailedError, run
from storage import list_runs, open_results

__all__ = ["InputError", "RunFailedError", "list_runs", "open_results", "run"]
