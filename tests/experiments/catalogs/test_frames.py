"""The detector frame and changes of cosmology, against astropy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy import cosmology as reference

from experiments.catalogs import detector_frame, in_cosmology, injection_set
from experiments.catalogs.frames import to_source_frame
from experiments.errors import InputError


def table(size=20, **attrs):
    rng = np.random.default_rng(0)
    columns = {"mass_1": rng.uniform(5, 80, size), "redshift": rng.uniform(0.01, 3, size)}
    columns |= {"mass_ratio": rng.uniform(0.1, 1, size), "prior": rng.uniform(1, 2, size)}
    return injection_set(columns, 1e6, 1).assign_attrs(attrs)


def measured(sources, cosmology):
    """Astropy's detector frame, with the Jacobian from finite differences."""
    mass, z = sources["mass_1"].values, sources["redshift"].values
    near, distance, far = cosmology.luminosity_distance(z + np.c_[[-1e-5, 0, 1e-5]]).value
    return mass * (1 + z), distance, sources["prior"].values / (1 + z) / ((far - near) / 2e-5)


def test_every_cosmology_has_the_same_detector_frame():
    ours = table(cosmology="Planck15")
    expected = measured(ours, reference.Planck15)
    frame = detector_frame(ours)
    names = "mass_1_detector", "luminosity_distance", "prior"
    np.testing.assert_allclose([frame[name] for name in names], expected, rtol=1e-7)
    assert "cosmology" not in frame.attrs and detector_frame(frame) is frame
    for other in (in_cosmology(ours, "WMAP9"), in_cosmology(frame, "WMAP9")):
        np.testing.assert_allclose(measured(other, reference.WMAP9), expected, rtol=1e-7)
        assert other.attrs == ours.attrs | {"cosmology": "WMAP9"}
        assert np.shares_memory(other["mass_ratio"].values, ours["mass_ratio"].values)


def test_a_long_table_comes_back_from_the_detector_frame():
    ours = table(70_000, cosmology="Planck15")
    back = in_cosmology(detector_frame(ours), "Planck15")
    for name in ours:
        np.testing.assert_allclose(back[name], ours[name], rtol=1e-8)


def test_a_table_is_converted_only_from_another_known_cosmology():
    for ours in (table(cosmology="WMAP9"), table()):
        assert in_cosmology(ours, "WMAP9") is ours
    with pytest.raises(InputError, match="cosmology of its redshifts"):
        detector_frame(table())


def test_a_fitted_cosmology_can_be_differentiated():
    class HubbleLaw:
        def __init__(self, length):
            self.length = length

        def redshift(self, distance):
            return distance / self.length

        def distance_slope(self, redshift):
            return self.length

    def converted(length):
        return jnp.stack(to_source_frame(HubbleLaw(length), 30.0, 1000.0, 2.0))

    # The mass is 30 L / (L + 1000), z is 1000 / L, and the density is 2 (L + 1000).
    slopes = jax.jacfwd(converted)(4000.0)
    np.testing.assert_allclose(slopes, [30e3 / 5000**2, -1000 / 4000**2, 2], rtol=1e-5)
