"""A network and a waveform together, with what is worked out once for the pair."""

import json
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import xarray as xr

from experiments.models.components.base import Samples
from experiments.simulation.ceiling import Ceiling
from experiments.simulation.network import Network
from experiments.simulation.optimal_snr import coarse_snrs, segment_snrs
from experiments.simulation.trial import try_waveform
from experiments.simulation.waveforms import Waveform


@dataclass(frozen=True, eq=False)
class Instrument:
    """`coarse` says whether the approximant gives the same SNRs on a coarse grid."""

    network: Network
    waveform: Waveform
    coarse: bool
    ceiling: Ceiling

    @classmethod
    def calibrate(cls, network: Network, waveform: Waveform) -> Instrument:
        """Try the approximant on both kinds of grid, and tabulate its loudest signals."""
        coarse = try_waveform(network, waveform).coarse
        snrs = partial(
            partial(coarse_snrs, refine=False) if coarse else segment_snrs, network, waveform
        )
        return cls(
            network, waveform, coarse, Ceiling.tabulate(snrs, len(network.names), waveform, coarse)
        )

    def optimal_snrs(self, sources: Samples, patterns: np.ndarray | None = None) -> np.ndarray:
        """Per source and detector; NaN where the waveform fails."""
        if patterns is None:
            patterns = self.network.antenna_patterns(sources)
        snrs = coarse_snrs if self.coarse else segment_snrs
        return snrs(self.network, self.waveform, sources, patterns)

    def to_dataset(self) -> xr.Dataset:
        """The instrument as labelled arrays."""
        dims = ("detector", "total_mass_node", "mass_ratio_node", "a_1_node", "a_2_node")
        attrs = {"long_name": "ln of the largest optimal SNR at 1 Mpc", "units": "1"}
        dataset = self.network.to_dataset().assign(ln_ceiling=(dims, self.ceiling.ln_snrs, attrs))
        attrs = {"long_name": "whether SNRs come from a coarse frequency grid", "units": "1"}
        dataset["coarse"] = ((), self.coarse, attrs)
        return dataset.assign_attrs(waveform=json.dumps(asdict(self.waveform)))

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Instrument:
        """The inverse of `to_dataset`."""
        waveform = Waveform(**json.loads(dataset.attrs["waveform"]))
        ceiling = Ceiling(np.asarray(dataset["ln_ceiling"].values), waveform)
        return cls(Network.from_dataset(dataset), waveform, bool(dataset["coarse"]), ceiling)
