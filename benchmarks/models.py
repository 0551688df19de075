"""Every model on GWTC-3: `speed` against gwpopulation in float32, or `fits` with the defaults."""

import numpy as np

import storage
from benchmarks.common import gwtc3_files, gwtc3_overrides, parser, run_experiments
from benchmarks.fit_speed import compare
from experiments.catalogs import read_events, read_injections
from experiments.config.model import ModelConfig
from experiments.studies.common.models import build_model
from tests.support import GWTC3, GWTC4, ROOT, TRUTH, Preset, component_point

# The others are timed elsewhere, or are for simulations.
PRESETS = sorted(
    {path.stem for path in (ROOT / "conf/model").iterdir()}
    - {"power_law_peak", "gwtc4", "threshold_paper", "calibration"}
)
CHI_EFF = {"magnitude": {"kind": "gaussian_chi_eff"}, "tilt": None}
BOTH = CHI_EFF | {"tilt": {"kind": "gaussian_chi_p"}}
COMBINED = {"mu_chi_eff_slope": -0.3, "sigma_chi_eff_slope": -0.05, "fraction_aligned": 0.5}
COMBINED |= {"lamb_slope": 0.02, "mpp_slope": 2, "beta_slope": 0.02}
COMBINED |= {f"{name}_{part}": x for name, x in TRUTH.items() for part in ("aligned", "isotropic")}


def varying(name, parameter, column):
    varies = {"column": column, "pivot": 1, "parameters": [parameter]}
    return {name: GWTC3.config.components[name] | {"varies": varies}}


# What replaces a part of Power Law + Peak. Where `likelihood=gwpopulation` has no counterpart, the
# peer is a simpler model, which favours gwpopulation.
SWAPS = {
    **{
        kind: ({"mass": {"kind": kind}},) * 2
        for kind in (
            "truncated_power_law",
            "broken_power_law",
            "broken_power_law_peak",
            "multi_peak",
        )
    },
    "gwtc4": (GWTC4.config.components,) * 2,
    "spline_power_law": ({"mass": {"kind": "spline_power_law"}}, {}),
    "spline_spins": ({"magnitude": {"kind": "spline_spins"}}, {}),
    "spline_tilts": ({"tilt": {"kind": "spline_tilts"}}, {}),
    "independent_tilts": ({"tilt": {"kind": "independent_tilts"}}, {}),
    "gaussian_chi_eff and gaussian_chi_p": (BOTH, BOTH),
    "gaussian_chi_eff_chi_p": (CHI_EFF | {"magnitude": {"kind": "gaussian_chi_eff_chi_p"}}, BOTH),
    "q_chi_eff": (CHI_EFF | {"magnitude": Preset("q_chi_eff").config.components["spin"]}, CHI_EFF),
    "madau_dickinson_redshift": ({"redshift": {"kind": "madau_dickinson_redshift"}},) * 2,
    "two_channels": (
        Preset("two_channels").config.components | {"tilt": None, "redshift": None},
        {},
    ),
    "lamb with mass_1": (varying("redshift", "lamb", "mass_1"), {}),
    "lamb with mass_ratio": (varying("redshift", "lamb", "mass_ratio"), {}),
    "mpp with redshift": (varying("mass", "mpp", "redshift"), {}),
    "beta with mass_1": (varying("mass", "beta", "mass_1"), {}),
}


def speed(options):
    events, injections = gwtc3_files(options.shared)
    for label, swaps in SWAPS.items():
        if options.names and label not in options.names:
            continue
        point = dict(COMBINED)
        for entry in filter(None, [*swaps[0].values(), *swaps[1].values()]):
            point |= component_point(entry["kind"], 0) if entry["kind"] != "mixture" else {}
        point |= TRUTH | (GWTC4.config.simulated if label == "gwtc4" else {})
        ours, theirs = (build_model(ModelConfig(GWTC3.config.components | swap)) for swap in swaps)
        data = read_events(events, ours.columns), read_injections(injections, ours.columns)
        compare(label, data, 256, (ours, theirs), point, rounds=7)


def fits(options):
    for name in options.names or PRESETS:
        data = *gwtc3_overrides(options.shared), f"store={options.store}", f"name={name}"
        run_experiments(*data, f"model={name}")
        tree = storage.open_results(options.store)
        fit = tree["diagnostics"]
        print(
            f"{name}: {int(fit['likelihood_calls'])} calls, {float(fit['seconds']):.0f} CPU-s, "
            f"ln Z {float(fit['ln_evidence']):.2f}, converged: {bool(fit['converged'])}"
        )
        if (slope := tree["posterior"].get("mu_chi_eff_slope")) is not None:
            edges = np.quantile(slope, [0.05, 0.5, 0.95]).round(2)
            print(f"slope {edges}, below zero in {float((slope < 0).mean()):.1%}")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("job", choices=["speed", "fits"])
    arguments.add_argument("names", nargs="*")
    arguments.add_argument("--store", default="models.zarr")
    chosen = arguments.parse_intermixed_args()
    {"speed": speed, "fits": fits}[chosen.job](chosen)
