"""The `gwsweep` command."""

import os
import sys


def main() -> None:
    """Become `python -m experiments`, so that the two commands cannot differ."""
    os.execv(sys.executable, [sys.executable, "-m", "experiments", *sys.argv[1:]])
