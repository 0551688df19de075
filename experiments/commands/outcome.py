"""How a command tells the process that started it what happened."""

import json
import os
from pathlib import Path

#: Exit statuses other than 0: a task failed or did not converge; a file or a setting is unusable;
#: Ctrl-C.
FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130

#: The environment variable that names a file, into which a command writes which run it made.
RUN_FILE_VARIABLE = "GWSWEEP_RUN_FILE"


def tell_caller(store: str, name: str, run_id: str) -> None:
    """Write the `store`, `name` and `run_id` of a run to a file, if the caller has asked for that.

    The store's latest run would not do, as another command may finish in between.
    """
    if path := os.environ.get(RUN_FILE_VARIABLE):
        Path(path).write_text(json.dumps({"store": store, "name": name, "id": run_id}))
