"""The analysis of a mock catalog's events, as rows of its `events` and `diagnostics` nodes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr

from experiments.labels import Glossary, labelled
from experiments.pe.analysis import Method, analyse
from experiments.pe.event import PARAMETERS, EventData, EventFailedError
from experiments.pe.priors import EventPriors
from experiments.sampling import Checkpointer
from experiments.simulation import tables
from experiments.simulation.detection import Campaign
from experiments.simulation.instrument import Instrument
from experiments.simulation.sources import pe_prior
from experiments.simulation.strain import selected_segment
from experiments.simulation.waveforms import chirp_per_primary, detector_frame_chirp_mass

_RANGES = {"chirp_mass": "solMass", "mass_ratio": "1", "luminosity_distance": "Mpc"}
_GLOSSARY: Glossary = {
    "converged": "whether the event passed all of its checks",
    "effective_samples": "effective number of stored samples",
    "ln_evidence": "log evidence, over that of noise alone",
    "ln_evidence_error": "standard error of ln_evidence",
    "likelihood_calls": "waveforms evaluated in the last attempt",
    "likelihood_error": "root-mean-square error of ln L against the full frequency grid",
    "frequency_nodes": "frequencies at which a waveform was evaluated",
    "widenings": "times that the priors were widened",
    "seconds": ("CPU time of the event", "s"),
    **{
        f"{name}_{end}": (f"{end}imum of the prior on {name}", units)
        for name, units in _RANGES.items()
        for end in ("min", "max")
    },
}
_COUNTS = ("likelihood_calls", "frequency_nodes", "widenings")


@dataclass(frozen=True)
class MockEvent:
    """One found source of a shard, and how to analyse it.

    Attributes
    ----------
    campaign, row
        The campaign that drew it, and its row in the shard.
    method, approximant
        The sampler and the waveform of the analysis.
    number
        Its position in the catalog, which only names it in errors.
    """

    campaign: Campaign
    row: int
    method: Method
    approximant: str
    number: int = field(compare=False)


def analyse_mock_event(
    settings: MockEvent, instrument: xr.Dataset, shard: xr.Dataset, checkpoint: Checkpointer
) -> xr.Dataset:
    """Analyse the strain that selected a mock event.

    Parameters
    ----------
    settings
        The event and the method.
    instrument, shard
        The stored detectors, and the found sources that hold the event.
    checkpoint
        Where to save the state, and where to resume from.

    Returns
    -------
    xarray.Dataset
        The packed samples, with their `diagnostics` as an attribute.

    Raises
    ------
    EventFailedError
        If the posterior cannot be trusted.
    """
    campaign = settings.campaign
    detectors = Instrument.from_dataset(instrument)
    truth = {k: float(v[settings.row]) for k, v in tables.unpack(shard).items()}
    truth["chirp_mass"] = detector_frame_chirp_mass(truth)
    noise = tables.selecting_noise(truth, len(detectors.network.names))
    segment = selected_segment(detectors, truth, campaign.noise_seed, noise)
    waveform = replace(detectors.waveform, approximant=settings.approximant)
    event = EventData(segment, detectors.network, waveform, truth)
    seed = campaign.seed, int(truth["draw_index"])
    try:
        analysis = analyse(event, EventPriors.about(truth), settings.method, seed, checkpoint)
    except (RuntimeError, FloatingPointError) as error:
        raise EventFailedError(f"event {settings.number}: {error}") from error

    posterior = analysis.posterior
    cosmology = campaign.population.cosmology
    samples = {name: posterior.samples[name] for name in (*PARAMETERS, "ln_likelihood")}
    ratio = samples["mass_ratio"]
    redshift = cosmology.redshift(samples["luminosity_distance"])
    samples |= {
        "mass_1": samples["chirp_mass"] / chirp_per_primary(ratio) / (1 + redshift),
        "redshift": redshift,
        "prior": pe_prior(cosmology, ratio, redshift),
        "weight": posterior.weights / posterior.weights.mean(),
    }
    diagnostics = {
        name: float(value)
        for name, value in (vars(posterior) | vars(analysis)).items()
        if name in _GLOSSARY
    }
    for name in _RANGES:
        diagnostics[f"{name}_min"], diagnostics[f"{name}_max"] = getattr(analysis.priors, name)
    diagnostics["effective_samples"] = posterior.effective_samples
    return tables.pack(samples).assign_attrs(diagnostics=diagnostics)


def event_diagnostics(posteriors: Sequence[xr.Dataset]) -> xr.Dataset:
    """Make the `diagnostics` node from the results of `analyse_mock_event`."""
    rows = [posterior.attrs["diagnostics"] for posterior in posteriors]
    variables = {
        name: ("event", np.array([row[name] for row in rows], int if name in _COUNTS else float))
        for name in rows[0]
    }
    variables["converged"] = "event", np.ones(len(rows), bool)
    return labelled(_GLOSSARY, variables, event=np.arange(len(rows)))
