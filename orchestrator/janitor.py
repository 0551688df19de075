"""A process that outlives the driver by a moment, to kill what Ray leaves and delete its folder.

After `kill -9`, Ray's agents would otherwise linger for a minute. Run as a script, this file
must import nothing of the project, so that it starts at once.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_OWNER = "GWSWEEP_RAY_FOLDER"


@contextmanager
def janitor(folder: str) -> Iterator[None]:
    """Clean up after the processes marked with `folder`, however this block or process ends."""
    # It acts when its standard input closes. Its own session keeps Ctrl-C from reaching it.
    command = [sys.executable, "-P", __file__, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True):
        yield


@contextmanager
def marking(folder: str) -> Iterator[None]:
    """Mark the processes started in this block, and their descendants, for the janitor."""
    # Without SPT_NOENV, a process that sets its title overwrites its visible environment.
    os.environ.update({_OWNER: folder, "SPT_NOENV": "1"})
    try:
        yield
    finally:
        del os.environ[_OWNER]


def _kill_marked(folder: str) -> bool:
    found = False
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(_OWNER) == folder:
                process.kill()
                found = True
    return found


def _clean_up(folder: str) -> None:
    sys.stdin.read()
    # A process may start another just before it is killed.
    for _ in range(100):
        if not _kill_marked(folder):
            break
        time.sleep(0.05)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _clean_up(sys.argv[1])
