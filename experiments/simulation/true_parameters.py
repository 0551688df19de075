"""The parameters of a mock catalog's population, as variables of its `truth` node."""

import numpy as np
import xarray as xr

from experiments.labels import attrs_of
from experiments.models.description import parameter_meanings
from experiments.models.model import Model
from experiments.population.glossary import GLOSSARY
from experiments.simulation.sources import Population


def true_parameters(population: Population, rate: float) -> xr.Dataset:
    """Label the values of a population's parameters, and its local merger rate.

    Each parameter has the attribute `meaning`, its hash from `parameter_meanings`.
    """
    meanings = parameter_meanings(population.model)
    variables = {"rate": xr.Variable((), rate, attrs_of(GLOSSARY, "rate"))}
    for name, parameter in population.model.parameters.items():
        values = np.broadcast_to(np.array(population.point[name], float), parameter.shape)
        attrs = {"long_name": parameter.long_name, "units": parameter.units}
        variables[name] = xr.Variable(parameter.dims, values, attrs | {"meaning": meanings[name]})
    return xr.Dataset(variables)


def truth_for(model: Model, truth: xr.Dataset) -> xr.Dataset:
    """Make a catalog's `truth` node safe to compare, name by name, with a model's posterior.

    Parameters
    ----------
    model
        The fitted model.
    truth
        The node, with any `true_parameters`.

    Returns
    -------
    xarray.Dataset
        The same variables. A parameter whose name means something else in the fitted model is
        renamed to `simulated_NAME`.
    """
    renamed = {
        name: f"simulated_{name}"
        for name, meaning in parameter_meanings(model).items()
        if name in truth and truth[name].attrs.get("meaning") != meaning
    }
    return truth.rename(renamed)
