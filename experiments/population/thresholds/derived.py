"""What follows from one threshold's posterior: its curves, its fractions and its variance."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.labels import Glossary, flat_values, labelled
from experiments.models.components.base import Values
from experiments.models.model import Model
from experiments.population.curves import DENSITY_CURVES, curve_node
from experiments.population.likelihood import Likelihood
from experiments.population.thresholds.fractions import Ranges

# The events' variance is also found with every so-manyth sample, at this many posterior draws.
_STRIDES = (27, 9, 3, 1)
_DRAWS = 256
_GLOSSARY: Glossary = {
    "fraction": "share of all mergers in the range",
    "fraction_prior": "share of all mergers in the range, under the prior",
    "fraction_true": "share of all mergers in the range, in the true population",
    "variance_events": "variance of ln L from a share of the events' samples",
    "variance_ratio": "variance_events over the variance from the injections",
    "samples_per_event": "median number of samples that an event keeps",
}


@dataclass(frozen=True)
class DerivedQuantities:
    """What is computed from each threshold's posterior.

    Attributes
    ----------
    model
        The population model.
    ranges
        The ranges of source parameters whose fractions are wanted.
    """

    model: Model
    ranges: Ranges

    def of_fit(self, fit: xr.DataTree, events: xr.Dataset, injections: xr.Dataset) -> xr.DataTree:
        """Compute the nodes `curves`, `fractions` and `thinned` of one fit.

        Parameters
        ----------
        fit
            The result of `summarise_posterior`.
        events, injections
            The catalog that it fitted.
        """
        draws = flat_values(fit["posterior"])
        nodes = self.of_draws(draws, ("draw",))
        selection = flat_values(fit["sample_stats"])["variance_selection"][:_DRAWS]
        points = {name: values[:_DRAWS] for name, values in draws.items()}
        # Only the events' variance is wanted, which needs no more than a token injection.
        token = injections.isel(injection=[0])
        variances = []
        samples = []
        for stride in _STRIDES:
            thinned = _thinned(events, stride)
            variances.append(Likelihood(self.model, thinned, token)(points).variance_events)
            samples.append(np.median(thinned["sample_count"]))
        dims = "sample_share", "draw"
        variables = {
            "variance_events": (dims, np.array(variances)),
            "variance_ratio": (dims, np.array(variances) / selection),
            "samples_per_event": (dims[0], np.array(samples)),
        }
        nodes["thinned"] = labelled(_GLOSSARY, variables, sample_share=1 / np.array(_STRIDES))
        return xr.DataTree.from_dict(nodes)

    def of_draws(
        self, draws: Values, dims: tuple[str, ...], suffix: str = "", meaning: str = ""
    ) -> dict[str, xr.Dataset]:
        """Compute the nodes `curves` and `fractions` of some draws.

        Parameters
        ----------
        draws
            The hyperparameters. Curves of rates need the `rate` too.
        dims
            The dimension of the draws. With none, they are one point.
        suffix, meaning
            What is appended to the names of the variables, and to their long names.
        """
        kinds = {k: v for k, v in DENSITY_CURVES.items() if "rate" in draws or not v.is_rate}
        curves = curve_node(self.model, draws, kinds, suffix, meaning)
        fractions = self.ranges.fractions(self.model, draws)
        if not dims:
            curves = curves.sel(quantile=0.5, drop=True)
            fractions = fractions[:, 0]
        variables = {f"fraction{suffix}": (("source_range", *dims), fractions)}
        labels = np.array(self.ranges.labels, object)
        return {"curves": curves, "fractions": labelled(_GLOSSARY, variables, source_range=labels)}


def _thinned(events: xr.Dataset, stride: int) -> xr.Dataset:
    """Every `stride`-th sample of each event, and its heaviest if that would leave no weight."""
    if stride == 1:
        return events
    counts = events["sample_count"].values
    starts = np.cumsum(counts) - counts
    kept = (np.arange(counts.sum()) - np.repeat(starts, counts)) % stride == 0
    if "weight" in events:
        weights = events["weight"].values
        for event in np.flatnonzero(np.add.reduceat(weights * kept, starts) == 0):
            kept[starts[event] + weights[starts[event] :][: counts[event]].argmax()] = True
    return events.isel(sample=kept).assign(
        sample_count=("event", np.add.reduceat(kept.astype(int), starts))
    )
