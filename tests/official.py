"""Small files in the layouts of the LVK's releases, written without the product's help."""

import h5py
import numpy as np
from astropy.cosmology import FlatLambdaCDM, Planck15

LAL = FlatLambdaCDM(H0=67.9, Om0=0.3065)
YEAR = 365.25 * 86400
O1, O3, O4 = 1.13e9, 1.25e9, 1.37e9


def compound(columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def redshift_of(distance, cosmology=Planck15):
    grid = np.geomspace(1e-4, 4, 20_000)
    return np.interp(distance, cosmology.luminosity_distance(grid).value, grid)


def pe_samples(seed, size=300):
    """PESummary's columns. Its redshifts and source masses are wrong, since none may be used."""
    rng = np.random.default_rng(seed)
    mass_1, ratio = rng.uniform(30, 50, size), rng.uniform(0.5, 1, size)
    columns = {"mass_1": mass_1, "mass_2": mass_1 * ratio, "mass_ratio": ratio}
    columns |= {"luminosity_distance": rng.uniform(500, 4000, size)}
    columns |= {"redshift": np.full(size, 9.0), "mass_1_source": mass_1 / 10}
    for n in (1, 2):
        columns |= {f"a_{n}": rng.uniform(0, 0.99, size), f"tilt_{n}": rng.uniform(0, np.pi, size)}
    return columns


def write_gwtc1(path, samples):
    fields = {"luminosity_distance_Mpc": samples["luminosity_distance"]}
    for n in (1, 2):
        fields[f"m{n}_detector_frame_Msun"] = samples[f"mass_{n}"]
        fields |= {f"spin{n}": samples[f"a_{n}"], f"costilt{n}": np.cos(samples[f"tilt_{n}"])}
    with h5py.File(path, "w") as file:
        file["Overall_posterior"] = compound(fields)
        file["IMRPhenomPv2_posterior"] = file["prior"] = compound(fields)[:50]
    return path


def write_pesummary(path, labels, priors=None, old=False):
    """`labels` holds each analysis's samples, and `priors` bilby's descriptions for all of them."""
    with h5py.File(path, "w") as file:
        file["version/pesummary"], file["history/creator"] = [b"1.0"], [b"someone"]
        for label, samples in labels.items():
            if old:
                file[f"posterior_samples/{label}/samples"] = np.column_stack([*samples.values()])
                file[f"posterior_samples/{label}/parameter_names"] = np.array(list(samples), "S")
            else:
                file[f"{label}/posterior_samples"] = compound(samples)
            for name, prior in (priors or {}).items():
                file[f"{label}/priors/analytic/{name}"] = [str(prior).encode()]
    return path


def drawn_injections(size, seed=0):
    """Sources with a known density in source-frame masses, redshift and Cartesian spins."""
    rng = np.random.default_rng(seed)
    mass_1 = 2 * 50 ** rng.random(size)
    columns = {"mass1_source": mass_1, "mass2_source": rng.uniform(2, mass_1)}
    columns["redshift"] = rng.uniform(0, 1.9, size)
    ln_masses = -np.log(mass_1 * np.log(50)), -np.log(mass_1 - 2)
    spins = {}
    for n in (1, 2):
        # Neither uniform nor isotropic: p(a) = a + 1/2 and p(cos) = (2 + cos) / 4.
        a = np.sqrt(0.25 + 2 * rng.random(size)) - 0.5
        cosine, azimuth = np.sqrt(1 + 8 * rng.random(size)) - 2, rng.uniform(0, 2 * np.pi, size)
        spins[n] = a, np.arccos(cosine), azimuth, np.log(a + 0.5), np.log((2 + cosine) / 4)
    return columns, ln_masses, spins


def write_injections(path, layout, size=4000, far=None, snr=None):
    """One campaign as `o3`, `o123`, `cartesian`, `polar` or `o4a`.

    Rows with an `snr` above zero are semi-analytic, and the others have the `far`.
    """
    columns, ln_masses, spins = drawn_injections(size)
    far, snr = (
        np.zeros(size) + (1e-3 if far is None else far),
        np.zeros(size) + (0 if snr is None else snr),
    )
    ln_density = sum(ln_masses) - np.log(1.9)
    factors = dict(zip(("mass1_source", "mass2_source_GIVEN_mass1_source"), ln_masses, strict=True))
    names = []
    for n, (a, angle, azimuth, ln_a, ln_cosine) in spins.items():
        ln_density = ln_density + ln_a + ln_cosine - np.log(2 * np.pi)
        if layout in ("polar", "o4a"):
            own = {"magnitude": a, "polar_angle": angle, "azimuthal_angle": azimuth}
            own = {f"spin{n}_{name}": values for name, values in own.items()}
            ln_density = ln_density + np.log(np.sin(angle))
            factors |= {
                f"spin{n}_magnitude": ln_a,
                f"spin{n}_polar_angle": ln_cosine + np.log(np.sin(angle)),
            }
        else:
            across = a * np.sin(angle)
            own = across * np.cos(azimuth), across * np.sin(azimuth), a * np.cos(angle)
            own = dict(zip((f"spin{n}{axis}" for axis in "xyz"), own, strict=True))
            ln_density = ln_density - 2 * np.log(a)
        columns, names = columns | own, [*names, *own]
    times = np.where(snr > 0, O1, O4 if layout == "o4a" else O3) + np.arange(size) * 1e6 / size
    with h5py.File(path, "w") as file:
        if layout in ("o3", "o123"):
            inverse = np.where((snr > 0) | np.isinf(far), 0, 1 / far)
            columns |= {"sampling_pdf": np.exp(ln_density), "mixture_weight": np.full(size, 2.0)}
            columns |= {"ifar_gstlal": inverse, "ifar_cwb": inverse / 2, "gps_time": times}
            # A missed injection's statistics are zero, which as a FAR would mean found.
            columns |= {
                "far_gstlal": np.where(inverse > 0, far, 0),
                "optimal_snr_net": np.where(snr > 0, snr, 30),
            }
            if layout == "o123":
                columns["name"] = np.where(snr > 0, b"o1", b"o3")
            for name, values in columns.items():
                file[f"injections/{name}"] = values
            file["injections"].attrs.update(total_generated=2.0 * size, analysis_time_s=3 * YEAR)
            return path
        columns |= {"weights": np.full(size, 2.0), "time_geocenter": times}
        columns["o4a_cwb-bbh_far"] = np.where(snr > 0, np.inf, far)
        if layout == "o4a":
            columns["z"] = columns.pop("redshift")
            factors["z"] = np.full(size, -np.log(1.9))
            columns |= {f"lnpdraw_{name}": values for name, values in factors.items()}
        else:
            columns["lnpdraw_mass1_source_mass2_source_redshift_" + "_".join(names)] = ln_density
            columns |= {
                "o3_mbta_far": np.full(size, np.inf),
                "semianalytic_observed_phase_maximized_snr_net": snr,
            }
        file["events"] = compound(columns)
        seconds = "analysis_time" if layout == "o4a" else "total_analysis_time"
        file.attrs.update({"total_generated": 2.0 * size, seconds: 3 * YEAR})
    return path
