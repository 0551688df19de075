"""`truth=fit`: one posterior draw of a stored fit, as the population of a mock catalog."""

import json
from collections.abc import Iterator
from dataclasses import fields

import xarray as xr

from experiments.config import Config
from experiments.config.model import ModelConfig
from experiments.errors import InputError
from experiments.models.components import COMPONENTS
from experiments.population import Model
from experiments.reports.cells import cells_of
from experiments.simulation.sources import Population
from experiments.studies.common.models import build_model
from storage import open_results


def draw_of_stored_fit(config: Config, years: float) -> tuple[Population, float]:
    """Read the draw that `truth.run`, `truth.store` and `truth.draw` choose.

    Returns
    -------
    population
        The run's model at the draw's values. Keys hold those values, and not the run's name.
    rate
        The draw's local merger rate, in 1 / Gpc^3 / yr.

    Raises
    ------
    InputError
        If the run is not one converged fit, or has no such draw.
    """
    truth = config.truth
    if truth.run is None:
        raise InputError("truth=fit needs truth.run, the name or id of a stored fit")
    tree = open_results(truth.store or config.store, truth.run)
    posterior = _posterior(tree, truth.run)
    count = posterior.sizes["chain"] * posterior.sizes["draw"]
    if not 0 <= truth.draw < count:
        raise InputError(f"truth.draw is {truth.draw}, but {truth.run} has draws 0 to {count - 1}")
    chain, position = divmod(truth.draw, posterior.sizes["draw"])
    draw = posterior.isel(chain=chain, draw=position)
    model = _stored_model(tree, config)
    if missing := [name for name in model.parameters if name not in draw]:
        raise InputError(f"the posterior of {truth.run} lacks {', '.join(missing)}")
    point = {name: draw[name].values.tolist() for name in model.parameters}
    return Population(model, point, years), float(draw["rate"])


def _posterior(tree: xr.DataTree, run: str) -> xr.Dataset:
    cells = list(cells_of(tree))
    if len(cells) != 1 or cells[0].labels:
        raise InputError(
            f"truth.run={run} is a sweep. Repeat the command of one cell without -m and with a "
            "name of its own, which computes nothing again, and give that name"
        )
    study = json.loads(tree.attrs["config"])["study"]["kind"]
    if study != "fit":
        raise InputError(f"truth.run={run} is a run of study={study}, but must be one of study=fit")
    if cells[0].status != "ok":
        raise InputError(f"truth.run={run} has not converged, so its draws are not a posterior")
    return cells[0].tree["posterior"].to_dataset()


def _stored_model(tree: xr.DataTree, config: Config) -> Model:
    stored = json.loads(tree.attrs["config"])["model"]
    # A store may come from anyone, so no code is run unless this command names it too.
    if stored["components"] == config.model.components:
        return build_model(config.model)
    if not set(_kinds(stored["components"])) <= {*COMPONENTS, "mixture", "pixels"}:
        raise InputError(
            f"the model of truth.run={config.truth.run} has code from outside the package, which "
            "is never run from a store. Give this command the same model"
        )
    known = {
        field.name: stored[field.name] for field in fields(ModelConfig) if field.name in stored
    }
    return build_model(ModelConfig(**known))


def _kinds(settings: dict) -> Iterator[str]:
    """Find the `kind` of every component, also inside mixtures."""
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _kinds(value)
        elif name == "kind":
            yield str(value)
