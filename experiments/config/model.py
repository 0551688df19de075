"""The settings under `model`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class ModelConfig:
    """The population model, its priors, and the populations that simulations draw from."""

    components: dict[str, Any] = field(default_factory=dict)
    priors: dict[str, Any] = field(default_factory=dict)
    prior_file: str | None = None
    #: The dotted keys below `model` that the command line sets. This is not itself a setting.
    given: list[str] = field(default_factory=list)
    simulated: dict[str, Any] = field(default_factory=dict)
    injected_components: dict[str, dict[str, Any] | None] = field(default_factory=dict)
    injected: dict[str, Any] = field(default_factory=dict)
    source_parameters: dict[str, Any] = field(default_factory=dict)
