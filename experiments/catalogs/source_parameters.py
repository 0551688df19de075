"""What each source parameter is called, and its units."""

from experiments.labels import attrs_of

_COLUMNS = {
    "mass_1": ("source-frame primary mass", "solMass"),
    "chirp_mass": ("detector-frame chirp mass", "solMass"),
    "ln_likelihood": ("log likelihood, over that of noise alone", "1"),
    "mass_ratio": ("mass ratio", "1"),
    "redshift": ("redshift", "1"),
    "a_1": ("primary spin magnitude", "1"),
    "a_2": ("secondary spin magnitude", "1"),
    "cos_tilt_1": ("cosine of the primary tilt", "1"),
    "cos_tilt_2": ("cosine of the secondary tilt", "1"),
    "chi_eff": ("effective aligned spin", "1"),
    "chi_p": ("effective precessing spin", "1"),
    "phi_12": ("azimuth between the spins", "rad"),
    "phi_jl": ("azimuth of the orbital about the total angular momentum", "rad"),
    "theta_jn": ("angle between the total angular momentum and the line of sight", "rad"),
    "phase": ("orbital phase at the reference frequency", "rad"),
    "psi": ("polarisation angle", "rad"),
    "ra": ("right ascension", "rad"),
    "dec": ("declination", "rad"),
    "luminosity_distance": ("luminosity distance", "Mpc"),
    "geocent_time": ("GPS time of the merger at the geocentre", "s"),
    "optimal_snr": ("optimal network SNR", "1"),
    "snr": ("observed network SNR", "1"),
    "draw_index": ("position among all sources drawn", "1"),
    "noise_in_phase": ("noise along the template, in standard deviations", "1"),
    "noise_quadrature": ("noise along the template's quadrature, in standard deviations", "1"),
    "noise_seed": ("seed of the strain noise", "1"),
    "prior": ("density that the rows were drawn under", "1/solMass"),
    "weight": ("sample weight", "1"),
}


def column_attrs(name: str) -> dict[str, str]:
    """The `long_name` and `units` of a column."""
    return attrs_of({name: name} | _COLUMNS, name)
