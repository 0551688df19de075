"""Timings and long validations. Run each as `python -m benchmarks.NAME` on an idle machine."""

import os

# Both sides of every comparison get one thread, as an actor does.
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC"), "1"))
