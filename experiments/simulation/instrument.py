"""A network and a waveform together, with what is worked out once for the pair."""

import json
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import xarray as xr

from experiments.models.components.base import Samples
from experiments.simulation.network import Network
from experiments.simulation.optimal_snr import coarse_snrs, segment_snrs
from experiments.simulation.snr_bound import SnrBound
from experiments.simulation.trial import try_waveform
from experiments.simulation.waveforms import Waveform


@dataclass(frozen=True, eq=False)
class Instrument:
    """All that is needed to compute a source's SNRs.

    Attributes
    ----------
    network, waveform
        The detectors, and the signals' model.
    coarse
        Whether the approximant gives the same SNRs on a coarse frequency grid as on a full one.
    snr_bound
        An upper bound on the optimal SNRs, which saves most waveforms.
    """

    network: Network
    waveform: Waveform
    coarse: bool
    snr_bound: SnrBound

    @classmethod
    def calibrate(cls, network: Network, waveform: Waveform) -> Instrument:
        """Try the approximant on both kinds of grid, and tabulate its loudest signals."""
        coarse = try_waveform(network, waveform).coarse
        if coarse:
            snrs = partial(coarse_snrs, network, waveform, refine=False)
        else:
            snrs = partial(segment_snrs, network, waveform)
        bound = SnrBound.tabulate(snrs, len(network.names), waveform, coarse)
        return cls(network, waveform, coarse, bound)

    def optimal_snrs(self, sources: Samples, patterns: np.ndarray | None = None) -> np.ndarray:
        """Compute the optimal SNRs of some sources.

        Parameters
        ----------
        sources
            Columns of all 15 parameters.
        patterns
            Their antenna patterns, if the caller already has them.

        Returns
        -------
        numpy.ndarray
            Shaped (source, detector), and NaN where the waveform fails.
        """
        if patterns is None:
            patterns = self.network.antenna_patterns(sources)
        snrs = coarse_snrs if self.coarse else segment_snrs
        return snrs(self.network, self.waveform, sources, patterns)

    def to_dataset(self) -> xr.Dataset:
        """Write the instrument as labelled arrays, which a store can hold."""
        dims = ("detector", "total_mass_node", "mass_ratio_node", "a_1_node", "a_2_node")
        attrs = {"long_name": "ln of the largest optimal SNR at 1 Mpc", "units": "1"}
        dataset = self.network.to_dataset().assign(ln_ceiling=(dims, self.snr_bound.ln_snrs, attrs))
        attrs = {"long_name": "whether SNRs come from a coarse frequency grid", "units": "1"}
        dataset["coarse"] = ((), self.coarse, attrs)
        return dataset.assign_attrs(waveform=json.dumps(asdict(self.waveform)))

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Instrument:
        """Read what `to_dataset` wrote."""
        waveform = Waveform(**json.loads(dataset.attrs["waveform"]))
        bound = SnrBound(np.asarray(dataset["ln_ceiling"].values), waveform)
        return cls(Network.from_dataset(dataset), waveform, bool(dataset["coarse"]), bound)
