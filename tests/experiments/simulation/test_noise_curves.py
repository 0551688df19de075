import numpy as np
import pycbc.psd
import pytest

from experiments.errors import InputError
from experiments.simulation.network import band
from experiments.simulation.noise_curves import file_psd, named_psd

BAND = band(20, 1024)
CURVE = np.array([[10, 3e-21], [30.5, 2.5e-23], [200, 4e-24], [2000, 1.5e-23]])


def read(folder, row="{:e} {:e}", curve=CURVE, above="", is_amplitude=True, edit=str):
    text = edit(above + "\n".join(row.format(*values) for values in curve))
    (folder / "curve.txt").write_text(text, "utf-8")
    return file_psd(folder / "curve.txt", is_amplitude, BAND)


def test_a_file_is_read_as_pycbc_reads_it(tmp_path):
    ours = read(tmp_path)
    theirs = pycbc.psd.from_txt(tmp_path / "curve.txt", 16385, 1 / 16, 20.0, is_asd_file=True)
    np.testing.assert_allclose(ours, theirs.numpy()[320:-1], rtol=1e-9)
    squared = CURVE ** [1, 2]
    np.testing.assert_allclose(read(tmp_path, curve=squared, is_amplitude=False), ours, rtol=1e-6)


@pytest.mark.parametrize(
    "variant",
    [
        {"row": "{:e},{:e}"},
        {"row": "{:e}, {:e}\r"},
        {"row": '"{:e}","{:e}"'},
        {"row": "  {:E}\t{:E}\n"},
        {"row": "{:e};{:e}", "edit": lambda text: text.replace(".", ",")},
        {"above": "\ufeffO4 estimate\n\n# Hz, strain\nfrequency asd\n"},
        {"row": "{:e},{:e},checked", "above": "run 4 of 2023\n"},
        {"curve": CURVE[::-1]},
        {"curve": CURVE[:, ::-1]},
    ],
)
def test_files_as_people_save_them(tmp_path, variant):
    np.testing.assert_array_equal(read(tmp_path, **variant), read(tmp_path))


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ({"is_amplitude": False}, "did you mean detectors.source=asd"),
        ({"curve": CURVE ** [1, 2]}, "did you mean detectors.source=psd"),
        ({"curve": CURVE[1:]}, "covers 30.5 to 2000 Hz, but the band is 20"),
        ({"curve": CURVE[:-1]}, "covers 10 to 200 Hz"),
        ({"curve": CURVE * [[1, 1], [1, 0], [1, 1], [1, 1]]}, "value 0.0 at 30.5 Hz"),
        ({"row": "{:e} {:e} 1"}, "line 1: expected a frequency and one value"),
        ({"edit": lambda text: text + "\n3000 n/a"}, "line 5"),
        ({"edit": lambda text: text + "\n#N/A 1e-23"}, "line 5"),
        ({"curve": []}, "no table"),
    ],
)
def test_bad_files(tmp_path, variant, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, **variant)


def test_a_mistyped_name_gets_suggestions():
    with pytest.raises(InputError, match="aLIGO175MpcT1800545"):
        named_psd("aLIGO175Mpc", BAND)
