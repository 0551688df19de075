import subprocess
import sys

ABSENT = ["ray", "hydra", "zarr", "lal", "lalsimulation", "pycbc", "bilby", "gwpopulation"]


def test_fits_need_neither_the_infrastructure_nor_the_fields_libraries():
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({ABSENT})); import experiments.population"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
