"""From the fits at all thresholds to the study's tables and its recommendation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.errors import InputError
from experiments.labels import Glossary, flat_values, labelled, pooled_chains, stacked, text_of
from experiments.limits import NOTABLE_SHARE_AT_CUT, TIGHTER_CUT
from experiments.models.components.base import Values
from experiments.models.priors import Priors
from experiments.population.curves import DENSITY_CURVES, QUANTILES
from experiments.population.cuts import Cut, VarianceCut
from experiments.population.recovery import joint_credible_level
from experiments.population.thresholds.derived import DerivedQuantities
from experiments.population.thresholds.selection import Thresholds
from experiments.seeding import stream

# Enough for the prior's 90% band to be smooth in a figure.
_PRIOR_DRAWS = 2000
_ZETAS = {name: f"zeta_{name.partition('_')[2]}" for name in DENSITY_CURVES}
_GLOSSARY: Glossary = {
    **{
        zeta: f"90% width of the {DENSITY_CURVES[name].long_name}, over that at reference_threshold"
        for name, zeta in _ZETAS.items()
    },
    "zeta_fraction": "90% width of the fraction, over that at reference_threshold",
    "most_events": "events that pass the loosest threshold",
    "fewest_events": "events that pass the strictest threshold",
    "reference_threshold": "loosest threshold that has a posterior",
    "variance": "Monte Carlo variance of ln L over the posterior",
    "variance_ratio": "variance from the events' samples over that from the injections",
    "converged": "whether every fit passed its checks",
    "unconverged": "fits that failed their checks",
    "max_error": ("largest acceptable error statistic", "bit"),
    "acceptable": "whether the fit converged, with E up to max_error and little at the cut",
    "recommended_threshold": "loosest acceptable threshold; NaN if there is none",
    "injection_factor": "least factor on the injections that would be acceptable; inf if none is",
    "sample_factor": "least factor on the events' samples that would be acceptable; inf if none is",
    "joint_factor": "least factor on both that would be acceptable",
    "truth_credible_level": "joint credible level of the posterior at the true hyperparameters",
    "true_value": "true hyperparameter, in its own units",
}


@dataclass(frozen=True)
class ThresholdSummary:
    """What is needed to interpret the fits.

    Attributes
    ----------
    derived, thresholds
        What was computed from each fit, and at which thresholds.
    priors, cut, seed
        Those of the fits.
    max_error
        The largest acceptable error statistic, in bits.
    subsets, subset_size
        The threshold of each subset's fit, and the number of its events.
    """

    derived: DerivedQuantities
    thresholds: Thresholds
    priors: Priors
    cut: Cut
    max_error: float
    seed: int
    subsets: tuple[float, ...]
    subset_size: int

    def tree(
        self,
        need: xr.Dataset,
        fits: Sequence[xr.DataTree],
        subsets: Sequence[xr.DataTree],
        truth: Values | None,
    ) -> xr.DataTree:
        """Join the fits, and recommend a threshold.

        Parameters
        ----------
        need
            The result of `InjectionNeed.table`.
        fits
            Each threshold's fit with its derived quantities, or only its `diagnostics` if it has no
            posterior.
        subsets
            The fits of the subsets.
        truth
            For a mock of this model, its true hyperparameters and `rate`.

        Returns
        -------
        xarray.DataTree
            The study's result. A threshold that has no posterior holds NaN.

        Raises
        ------
        InputError
            If none has one.
        """
        dim = self.thresholds.dimension
        model = self.derived.model
        sampled = ["posterior" in fit.children for fit in fits]
        if not any(sampled):
            raise InputError(
                f"even at the strictest threshold, {text_of(fits[-1], 'diagnostics/problems')}"
            )
        along = self.thresholds.coordinate()
        nodes = stacked(fits, along)
        prior = self.priors.draw(model, stream(self.seed, "prior draws"), _PRIOR_DRAWS)
        others = [self.derived.of_draws(prior, ("prior_draw",), "_prior", ", under the prior")]
        if truth:
            point = {name: np.array([value], float) for name, value in truth.items()}
            others.append(self.derived.of_draws(point, (), "_true", ", in the true population"))
        for name in ("curves", "fractions"):
            nodes[name] = xr.merge(
                [nodes[name], *(other[name] for other in others)],
                compat="no_conflicts",
                join="exact",
            )

        reference = sampled.index(True)
        curve_zetas, variables = self._zetas(nodes, reference)
        nodes["curves"] = nodes["curves"].merge(labelled(_GLOSSARY, curve_zetas))
        failed = sum(not fit["diagnostics"]["converged"] for fit in (*fits, *subsets))
        variables |= self._monte_carlo(nodes) | {
            "reference_threshold": self.thresholds.values[reference],
            "most_events": int(need["event_count"][0]),
            "fewest_events": int(need["event_count"][-1]),
            "converged": not failed,
            "unconverged": failed,
        }
        coords: dict[str, object] = {
            "quantile": list(QUANTILES),
            "source_range": nodes["fractions"]["source_range"],
        }
        if truth:
            levels = [
                joint_credible_level(flat_values(fit["posterior"]), truth) if has else np.nan
                for fit, has in zip(fits, sampled, strict=True)
            ]
            variables["truth_credible_level"] = dim, np.array(levels)
            values = np.append(model.as_table(truth), truth["rate"])
            variables["true_value"] = "parameter", values
            coords["parameter"] = np.array([*model.labels, "rate"], object)
        nodes["summary"] = need.load().merge(labelled(_GLOSSARY, variables, **coords))
        if any("posterior" in fit.children for fit in subsets):
            numbers = "subset", np.arange(len(subsets))
            own = Thresholds(self.thresholds.statistic, self.subsets).coordinate("subset")
            for name, node in stacked(subsets, numbers).items():
                node = node.assign_coords(subset_threshold=own)
                nodes[f"subsets/{name}"] = node.assign_attrs(subset_size=self.subset_size)
        return xr.DataTree.from_dict(nodes)

    def _zetas(self, nodes: dict[str, xr.Dataset], reference: int) -> tuple[dict, dict]:
        """Zeta along each curve; and its median where the reference band is above zero."""
        dim = self.thresholds.dimension
        curves = {}
        typical: dict[str, object] = {}
        for name in (name for name in _ZETAS if name in nodes["curves"]):
            low, _, high = nodes["curves"][name].transpose("quantile", ...).values
            zeta = _relative(high - low, reference)
            curves[_ZETAS[name]] = (dim, DENSITY_CURVES[name].column), zeta
            inside = zeta[:, (low[reference] > 0) & np.isfinite(zeta[reference])]
            typical[_ZETAS[name]] = (
                dim,
                np.median(inside, axis=1) if inside.size else np.full(len(zeta), np.nan),
            )
        low, _, high = np.quantile(nodes["fractions"]["fraction"].values, QUANTILES, axis=-1)
        typical["zeta_fraction"] = (dim, "source_range"), _relative(high - low, reference)
        return curves, typical

    def _monte_carlo(self, nodes: dict[str, xr.Dataset]) -> dict[str, object]:
        """The variances, which thresholds are acceptable, and what the others lack."""
        dim = self.thresholds.dimension
        fits = {name: values.values for name, values in nodes["diagnostics"].items()}
        events, selection = (
            pooled_chains(nodes["sample_stats"][f"variance_{part}"])
            for part in ("events", "selection")
        )
        variances = np.quantile(events + selection, QUANTILES, axis=1).T
        acceptable = fits["converged"] & (fits["error_statistic"] <= self.max_error)
        acceptable &= fits["cut_edge_fraction"] <= NOTABLE_SHARE_AT_CUT
        # E and the variance are taken as multiples of their limits, which must come down to 1.
        # Each has parts from the PE samples and the injections, which fall as 1 / their number.
        parts = np.array([fits["error_events"], fits["error_selection"]])
        excesses = [
            parts / np.maximum(parts.sum(0), 1e-300) * fits["error_statistic"] / self.max_error
        ]
        if isinstance(self.cut, VarianceCut):
            parts = np.array([events.mean(axis=1), selection.mean(axis=1)])
            top = np.quantile(events + selection, 1 - NOTABLE_SHARE_AT_CUT, axis=1)
            excesses.append(parts / parts.sum(0) * top / (TIGHTER_CUT * self.cut.max_variance))
        of_samples, of_injections = np.swapaxes(excesses, 0, 1)
        with np.errstate(divide="ignore"):
            factors = {
                "injection_factor": of_injections / np.maximum(1 - of_samples, 0),
                "sample_factor": of_samples / np.maximum(1 - of_injections, 0),
                "joint_factor": of_samples + of_injections,
            }
        values = np.array(self.thresholds.values)
        return {
            "variance": ((dim, "quantile"), variances),
            "variance_ratio": ((dim, "quantile"), np.quantile(events / selection, QUANTILES, 1).T),
            "max_error": self.max_error,
            "acceptable": (dim, acceptable),
            "recommended_threshold": values[acceptable][0] if acceptable.any() else np.nan,
            **{
                name: (dim, np.where(acceptable, 1, np.maximum(factor.max(axis=0), 1)))
                for name, factor in factors.items()
            },
        }


def _relative(widths: np.ndarray, reference: int) -> np.ndarray:
    return widths / np.where(widths[reference] > 0, widths[reference], np.nan)
