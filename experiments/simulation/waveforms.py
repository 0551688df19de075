"""Frequency-domain waveforms from LAL, in bilby's parameters."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from experiments.errors import InputError, require_at_least, require_at_most, setting
from experiments.models.components.base import Samples
from experiments.simulation import defaults
from experiments.simulation.network import FREQUENCY_STEP, band

#: G M / c^3 of the Sun.
SOLAR_MASS_SECONDS = 4.925490947641267e-06

_SHORTEST_SEGMENT = 1 / FREQUENCY_STEP
#: A segment ends this long after the merger.
POST_MERGER_SECONDS = 2.0

# No ground-based detector is sensitive outside these frequencies.
_BAND_LIMITS = (2.0, 8192.0)
# Any phase at which the harmonics do not turn alike will do. The tolerance allows for rounding.
_TRIAL_PHASE = 0.7
_PHASE_TOLERANCE = 1e-4


@contextmanager
def quiet_lal() -> Iterator[None]:
    """Keep LAL from printing the errors that it also raises."""
    import lal

    level = lal.GetDebugLevel()
    lal.ClobberDebugLevel(level & ~(lal.LALERROR | lal.LALWARNING))
    try:
        yield
    finally:
        lal.ClobberDebugLevel(level)


def detector_frame_masses(sources: Samples) -> tuple[np.ndarray, np.ndarray]:
    """Compute both redshifted masses from `mass_1`, `mass_ratio` and `redshift`."""
    mass_1 = sources["mass_1"] * (1 + sources["redshift"])
    return mass_1, mass_1 * sources["mass_ratio"]


def chirp_per_primary[Values: (float, np.ndarray)](mass_ratio: Values) -> Values:
    """Compute the chirp mass over the primary mass."""
    return mass_ratio**0.6 / (1 + mass_ratio) ** 0.2


def detector_frame_chirp_mass[Values: (float, np.ndarray)](source: Mapping[str, Values]) -> Values:
    """Compute the redshifted chirp mass of one source, or of columns of them."""
    return source["mass_1"] * (1 + source["redshift"]) * chirp_per_primary(source["mass_ratio"])


def rows_of(sources: Samples, rows: np.ndarray | slice) -> dict[str, np.ndarray]:
    """Select the same rows of every column."""
    return {name: column[rows] for name, column in sources.items()}


@dataclass(frozen=True)
class Waveform:
    """A LAL approximant and the band that it is analysed in.

    An approximant without precession gets the spins' aligned parts, and `theta_jn` as its
    inclination. Where LAL fails, the polarisations are NaN.

    Attributes
    ----------
    approximant
        The name of any of LAL's frequency-domain approximants.
    f_low, f_high
        The ends of the band, in Hz.
    f_reference
        The frequency at which the spins and the phase are defined.
    precession_version
        LAL's `PhenomXPrecVersion`, which only IMRPhenomXP and IMRPhenomXPHM take.
    """

    approximant: str = defaults.APPROXIMANT
    f_low: float = defaults.F_LOW
    f_high: float = defaults.F_HIGH
    f_reference: float = defaults.F_REFERENCE
    precession_version: int = defaults.PRECESSION_VERSION

    def __post_init__(self) -> None:
        lowest, highest = _BAND_LIMITS
        if not (lowest <= self.f_low <= self.f_high - 10 and self.f_high <= highest):
            raise InputError(
                f"{setting(Waveform, 'f_low')} and {setting(Waveform, 'f_high')} are {self.f_low} "
                f"and {self.f_high}, but must lie between {lowest:g} and {highest:g} Hz and at "
                "least 10 Hz apart"
            )
        # LAL's versions of the precession angles all have three digits.
        require_at_least(Waveform, self, f_reference=1, precession_version=100)
        require_at_most(Waveform, self, f_reference=highest, precession_version=999)

    def require_known(self, name: str | None = None) -> None:
        """Refuse an approximant that LAL lacks in the frequency domain.

        Parameters
        ----------
        name
            What the message calls the setting, if the approximant comes from another one.
        """
        import lalsimulation

        try:
            with quiet_lal():
                number = lalsimulation.GetApproximantFromString(self.approximant)
            # LAL also accepts a name with any ending, which it ignores.
            whole = lalsimulation.GetStringFromApproximant(number).lower()
            known = whole == self.approximant.lower() and (
                lalsimulation.SimInspiralImplementedFDApproximants(number)
            )
        except RuntimeError:
            known = False
        if not known:
            name = name or setting(Waveform, "approximant")
            raise InputError(
                f"{name}: {self.approximant!r} is not one of LAL's frequency-domain approximants"
            )

    @property
    def takes_precession_version(self) -> bool:
        """Whether `precession_version` is used. Later IMRPhenomX models have their own angles."""
        return self.approximant.lower() in ("imrphenomxp", "imrphenomxphm")

    def duration(self, sources: Samples) -> np.ndarray:
        """Choose segment lengths: the power of two, at least 16 s, that holds each signal."""
        mass_1, mass_2 = detector_frame_masses(sources)
        chirp = (mass_1 * mass_2) ** 0.6 / (mass_1 + mass_2) ** 0.2 * SOLAR_MASS_SECONDS
        # The leading-order chirp time, with room for higher orders and aligned spins.
        seconds = 1.2 * 5 / 256 * chirp ** (-5 / 3) * (np.pi * self.f_low) ** (-8 / 3)
        return 2 ** np.ceil(np.log2(np.maximum(seconds + POST_MERGER_SECONDS, _SHORTEST_SEGMENT)))

    def frequency_count(self, sources: Samples) -> np.ndarray:
        """Estimate how many frequencies of each source's segment lie in the band."""
        return self.duration(sources) * (self.f_high - self.f_low)

    @property
    def typical_frequency_count(self) -> float:
        """The `frequency_count` of 12 + 12 solar masses, near the peak of the mass function."""
        source = {"mass_1": np.array(12.0), "mass_ratio": np.array(1.0), "redshift": np.array(0.0)}
        return float(self.frequency_count(source))

    def has_one_harmonic(self) -> bool:
        """Tell whether the phase turns the whole waveform alike, as without higher modes."""
        values = {"mass_1": 20.0, "mass_ratio": 0.5, "redshift": 0.0, "luminosity_distance": 1.0}
        values |= {"a_1": 0.4, "a_2": 0.3, "cos_tilt_1": 0.5, "cos_tilt_2": -0.2}
        values |= {"phi_12": 1.0, "phi_jl": 2.0, "theta_jn": 1.0}
        sources = {name: np.full(2, value) for name, value in values.items()}
        sources["phase"] = np.array([0, _TRIAL_PHASE])
        first, second = self.at_frequencies(sources, np.geomspace(self.f_low, self.f_high, 64))
        error = np.abs(second - first * np.exp(2j * _TRIAL_PHASE)).max()
        return bool(error <= _PHASE_TOLERANCE * np.abs(first).max())

    def at_frequencies(self, sources: Samples, frequencies: np.ndarray) -> np.ndarray:
        """Generate plus and cross at any rising frequencies, shaped (source, 2, frequency)."""
        lal, simulation, approximant, options = self._lal()
        sequence = lal.CreateREAL8Vector(frequencies.size)
        sequence.data = frequencies
        generate = simulation.SimInspiralChooseFDWaveformSequence
        reference = self.f_reference
        result = np.empty((sources["mass_1"].size, 2, frequencies.size), complex)
        for row, (binary, distance, inclination, phase) in zip(
            result, self._arguments(sources), strict=True
        ):
            try:
                plus, cross = generate(
                    phase, *binary, reference, distance, inclination, options, approximant, sequence
                )
                row[0] = plus.data.data
                row[1] = cross.data.data
            except RuntimeError:
                row[:] = np.nan
        return result

    def on_segment(self, sources: Samples, duration: float) -> np.ndarray:
        """Generate plus and cross on a segment's whole band, shaped (source, 2, frequency)."""
        _, simulation, approximant, options = self._lal()
        frequencies = band(self.f_low, self.f_high, 1 / duration)
        first = round(frequencies[0] * duration)
        grid = 1 / duration, self.f_low, self.f_high, self.f_reference
        result = np.zeros((sources["mass_1"].size, 2, frequencies.size), complex)
        for row, (binary, *orientation) in zip(result, self._arguments(sources), strict=True):
            try:
                both = simulation.SimInspiralChooseFDWaveform(
                    *binary, *orientation, 0.0, 0.0, 0.0, *grid, options, approximant
                )
            except RuntimeError:
                row[:] = np.nan
                continue
            for target, series in zip(row, both, strict=True):
                values = series.data.data[first : first + frequencies.size]
                target[: values.size] = values
        return result

    def _lal(self) -> tuple[ModuleType, ModuleType, int, object]:
        """Return LAL's modules, the approximant's number and its options."""
        import lal
        import lalsimulation

        self.require_known()
        approximant = lalsimulation.GetApproximantFromString(self.approximant)
        options = lal.CreateDict()
        if self.takes_precession_version:
            lalsimulation.SimInspiralWaveformParamsInsertPhenomXPrecVersion(
                options, self.precession_version
            )
        return lal, lalsimulation, approximant, options

    def _arguments(
        self, sources: Samples
    ) -> Iterator[tuple[tuple[float, ...], float, float, float]]:
        """Yield each source's masses and Cartesian spins, distance, inclination and phase (SI)."""
        lal, simulation, approximant, _ = self._lal()
        support = simulation.SimInspiralGetSpinSupportFromApproximant(approximant)
        masses = [mass * lal.MSUN_SI for mass in detector_frame_masses(sources)]
        distances = sources["luminosity_distance"] * 1e6 * lal.PC_SI
        if support not in (simulation.SIM_INSPIRAL_ALIGNEDSPIN, simulation.SIM_INSPIRAL_SPINLESS):
            tilts = np.arccos(sources["cos_tilt_1"]), np.arccos(sources["cos_tilt_2"])
            angles = sources["theta_jn"], sources["phi_jl"], *tilts, sources["phi_12"]
            columns = *angles, sources["a_1"], sources["a_2"], *masses, sources["phase"], distances
            to_cartesian = simulation.SimInspiralTransformPrecessingNewInitialConditions
            for *binary, phase, distance in np.column_stack(columns).tolist():
                inclination, *spins = to_cartesian(*binary, self.f_reference, phase)
                yield (*binary[-2:], *spins), distance, inclination, phase
            return
        aligned = np.array([sources[f"a_{i}"] * sources[f"cos_tilt_{i}"] for i in (1, 2)])
        if support == simulation.SIM_INSPIRAL_SPINLESS:
            aligned = np.zeros_like(aligned)
        table = np.column_stack(
            [*masses, *aligned, distances, sources["theta_jn"], sources["phase"]]
        )
        for mass_1, mass_2, spin_1, spin_2, distance, inclination, phase in table.tolist():
            yield (mass_1, mass_2, 0.0, 0.0, spin_1, 0.0, 0.0, spin_2), distance, inclination, phase
