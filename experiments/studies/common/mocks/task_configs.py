"""The frozen settings of a simulation's tasks, and the config keys that they come from."""

from dataclasses import dataclass

import numpy as np

from experiments.errors import InputError, name_settings
from experiments.pe.bilby_adapter import BilbyPe
from experiments.pe.fast import FastPe
from experiments.simulation.curve_files import NoiseFile, SeveralSpectraError
from experiments.simulation.detection import Campaign, DetectionRule
from experiments.simulation.network import Network, band
from experiments.simulation.noise_curves import UnknownCurveError, file_psd, named_psd
from experiments.simulation.sources import SourcePopulation
from experiments.simulation.waveforms import Waveform
from orchestrator import InputFile

name_settings(FastPe, "pe")
name_settings(BilbyPe, "pe")
name_settings(Waveform, "waveform")
name_settings(DetectionRule, "snr")
name_settings(Network, names="detectors.sites")
name_settings(NoiseFile, spectrum="detectors.source", column="detectors.columns")


@dataclass(frozen=True)
class InstrumentSettings:
    """The detectors and the waveform.

    Attributes
    ----------
    curves
        Each site with its noise curve, which is a name of LAL's or a file.
    files_hold_amplitudes
        Whether those files hold amplitude spectral densities, and not power.
    waveform
        The simulated signals, and their band.
    columns
        For a site whose file has several spectra, the column to read.
    """

    curves: tuple[tuple[str, str | InputFile], ...]
    files_hold_amplitudes: bool
    waveform: Waveform
    columns: tuple[tuple[str, int], ...] = ()

    def network(self) -> Network:
        """Build the detectors, with their spectra on the waveform's band.

        Raises
        ------
        InputError
            If a site or a curve is unknown, or a curve is unusable.
        """
        with_files = {site for site, curve in self.curves if isinstance(curve, InputFile)}
        if others := dict(self.columns).keys() - with_files:
            raise InputError(f"detectors.columns: {min(others)} is not a site with a noise file")
        frequencies = band(self.waveform.f_low, self.waveform.f_high)
        psds = {site: self._psd(site, curve, frequencies) for site, curve in self.curves}
        return Network.of(frequencies, psds)

    def _psd(self, site: str, curve: str | InputFile, frequencies: np.ndarray) -> np.ndarray:
        try:
            if isinstance(curve, str):
                return named_psd(curve, frequencies)
            spectrum = "asd" if self.files_hold_amplitudes else "psd"
            file = NoiseFile(curve.path, spectrum, dict(self.columns).get(site))
            return file_psd(file, frequencies)
        except UnknownCurveError as error:
            raise InputError(f"{error}; for a file, use detectors=o4_files") from error
        except SeveralSpectraError as error:
            raise InputError(f"{error}, as in +detectors.columns.{site}=NUMBER") from error


@dataclass(frozen=True)
class SourceShard:
    """The sources of a `campaign` from position `start` up to `stop`, which one task searches."""

    campaign: Campaign
    start: int
    stop: int


@dataclass(frozen=True)
class InjectionAssembly:
    """How a campaign's shards become one set of injections.

    Attributes
    ----------
    campaign
        The campaign that the shards belong to.
    max_failures
        More failed waveforms than this are an error.
    """

    campaign: Campaign
    max_failures: int


@dataclass(frozen=True)
class CatalogAssembly:
    """How a campaign's shards become the true values of a catalog.

    Attributes
    ----------
    campaign, max_failures
        As in `InjectionAssembly`.
    size
        The number of events, which are the first sources found.
    rate, years
        The merger rate density and the observing time. One that is None follows from the other,
        and from the number of mergers up to the last event.
    """

    campaign: Campaign
    max_failures: int
    size: int
    rate: float | None
    years: float | None


@dataclass(frozen=True)
class ApproximateEvent:
    """The source in one `row` of a `campaign`'s shard, and the number of `samples` that it gets."""

    campaign: Campaign
    row: int
    samples: int


@dataclass(frozen=True)
class EventAssembly:
    """The `pe_method` that made a catalog's posteriors, and the catalog's true `population`."""

    pe_method: str
    population: SourcePopulation
