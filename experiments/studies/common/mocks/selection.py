"""The `selection` node of a mock catalog and of its injections: what decides which are found.

Events and injections from different runs can be fitted together only if these nodes are equal.
"""

import hashlib

import numpy as np
import xarray as xr

from experiments.labels import Glossary, labelled
from experiments.simulation.detection import DetectionRule

_GLOSSARY: Glossary = {
    "threshold": "SNR above which a source is found",
    "statistic": "part of the matched filter that counts",
    "best_case_cut": "whether sources must also pass the best-case cut",
    "detectors": "sites of the network",
    "noise_curves": "hash of their spectra",
    "waveform": "approximant and its band",
}


def selection_node(rule: DetectionRule, instrument: xr.Dataset) -> xr.Dataset:
    """Describe how sources are found, as scalars that can be compared one by one.

    Parameters
    ----------
    rule
        The cut on the observed SNR.
    instrument
        The detectors and the waveform, from `Instrument.to_dataset`.
    """
    # Another kind of CPU may give a spectrum other last bits, so it is rounded first.
    spectra = np.round(np.log10(instrument["psd"].values), 4)
    values = {
        "threshold": float(rule.threshold),
        "statistic": rule.statistic,
        # The other prefilters lose no source, and both kinds of SNR have one distribution.
        "best_case_cut": rule.prefilter == "best_case",
        "detectors": ", ".join(map(str, instrument["detector"].values)),
        "noise_curves": hashlib.sha256(spectra.tobytes()).hexdigest()[:12],
        "waveform": instrument.attrs["waveform"],
    }
    return labelled(_GLOSSARY, values)
