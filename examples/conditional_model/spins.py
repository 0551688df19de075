"""An example component: spin magnitudes whose width changes with the primary mass."""


def ln_spin(a, point, given):
    width = point["sigma_chi"] * (given["mass_1"] / 30) ** point["width_index"]
    return -(((a - point["mu_chi"]) / width) ** 2) / 2
