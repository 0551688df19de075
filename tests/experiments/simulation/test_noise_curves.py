from importlib.metadata import files

import numpy as np
import pycbc.psd
import pytest

import experiments.studies.common.mocks.task_configs  # noqa: F401 (names the config keys)
from experiments.errors import InputError
from experiments.simulation.curve_files import NoiseFile
from experiments.simulation.network import band
from experiments.simulation.noise_curves import curve_names, file_psd, named_psd

BAND = band(20, 1024)
CURVE = np.array([[10, 3e-21], [30.5, 2.5e-23], [200, 4e-24], [2000, 1.5e-23]])


def read(folder, row="{:e} {:e}", curve=CURVE, above="", spectrum="asd", edit=str):
    text = edit(above + "\n".join(row.format(*values) for values in curve))
    (folder / "curve.txt").write_text(text, "utf-8")
    return file_psd(NoiseFile(folder / "curve.txt", spectrum), BAND)


def test_a_file_is_read_as_pycbc_reads_it(tmp_path):
    ours = read(tmp_path)
    theirs = pycbc.psd.from_txt(tmp_path / "curve.txt", 16385, 1 / 16, 20.0, is_asd_file=True)
    np.testing.assert_allclose(ours, theirs.numpy()[320:-1], rtol=1e-9)
    squared = CURVE ** [1, 2]
    np.testing.assert_allclose(read(tmp_path, curve=squared, spectrum="psd"), ours, rtol=1e-6)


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
        ({"spectrum": "psd"}, "did you mean detectors.source=asd"),
        ({"curve": CURVE ** [1, 2]}, "did you mean detectors.source=psd"),
        ({"curve": CURVE[1:]}, "covers 30.5 to 2000 Hz, but the band is 20"),
        ({"curve": CURVE[:-1]}, "covers 10 to 200 Hz"),
        ({"curve": CURVE * [[1, 1], [1, 0], [1, 1], [1, 1]]}, "value 0.0 at 30.5 Hz"),
        ({"row": "{:e} {:e} 1"}, "columns 1 and 3 could both be the frequency"),
        ({"edit": lambda text: text + " 1e-23"}, "line 4: expected 2 numbers"),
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


@pytest.mark.parametrize("error", [2e-16, 3e-6])
def test_a_file_may_end_a_rounding_error_inside_the_band(tmp_path, error):
    curve = np.array([[20 * (1 + error), 1e-23], [BAND[-1] * (1 - error), 1e-23]])
    np.testing.assert_allclose(read(tmp_path, "{:.17e} {:e}", curve), 1e-46)
    padded = np.vstack([[19, 0], curve, [1030, 0]])
    np.testing.assert_allclose(read(tmp_path, "{:.17e} {:e}", padded), 1e-46)


def test_the_total_of_a_noise_budget_is_read_and_other_columns_are_chosen(tmp_path):
    path, (frequencies, total) = tmp_path / "kagra.txt", CURVE.T
    terms = np.sqrt(np.random.default_rng(0).dirichlet(np.ones(4), 4)) * total[:, None]
    quantum_limit = 3e-22 / frequencies
    np.savetxt(path, np.column_stack([frequencies, terms, quantum_limit, total]), "%.5e")
    np.testing.assert_allclose(file_psd(NoiseFile(path), BAND), read(tmp_path))

    np.savetxt(path, np.column_stack([frequencies, np.outer(total, [9, 6, 4, 3, 1, 0.5])]))
    with pytest.raises(InputError, match=r"each of columns 2, 3, 4, 5, 6, 7.*detectors\.columns"):
        file_psd(NoiseFile(path), BAND)
    np.testing.assert_allclose(file_psd(NoiseFile(path, column=5), BAND), 9 * read(tmp_path))
    for column in (0, 1, 8):
        with pytest.raises(InputError, match=f"asks for column {column}"):
            file_psd(NoiseFile(path, column=column), BAND)


def test_every_named_curve_is_pycbcs_and_ends_where_its_table_does():
    paths = [file.locate() for file in files("lalsuite") if file.name.startswith("LIGO-")]
    tables = [np.loadtxt(path) for path in paths]
    assert set(curve_names()) == set(pycbc.psd.get_lalsim_psd_list())
    probe, tabulated = band(20, 1024, 1), 0
    listed = [np.exp(2 * np.interp(probe, table[:, 0], np.log(table[:, 1]))) for table in tables]
    for name in set(curve_names()) - {"iLIGOSeismic"}:
        psd = named_psd(name, probe)
        np.testing.assert_array_equal(psd, pycbc.psd.from_string(name, 1026, 1, 19)[20:1024])
        sources = [
            t for t, own in zip(tables, listed, strict=True) if np.allclose(psd, own, 1e-9, 0)
        ]
        for lowest, highest in (table[[0, -1], 0] for table in sources):
            tabulated += 1
            assert named_psd(name, band(lowest, 20))[0] > 1e-52
            assert named_psd(name, band(20, highest, 1))[-1] > 1e-52
            with pytest.raises(InputError, match=r"raise waveform\.f_low"):
                named_psd(name, band(lowest - 1 / 8, 20))
            with pytest.raises(InputError, match=r"lower waveform\.f_high"):
                named_psd(name, band(20, highest + 2, 1))
    assert tabulated >= len(tables) > 40


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("aLIGOZeroDetHighPower", "covers 9 to inf Hz"),
        ("iLIGOSeismic", "no detector's whole noise"),
        ("flat_unity", "no noise curve"),
        ("aplus", r"see aLIGOAPlusDesignSensitivityT1800042\)"),
    ],
)
def test_names_that_give_no_detector(name, message):
    with pytest.raises(InputError, match=message):
        named_psd(name, band(5, 1024))
