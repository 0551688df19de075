"""A config group that only chooses an option."""

from dataclasses import dataclass

from omegaconf import MISSING


@dataclass
class Choice:
    """A group whose options have no settings."""

    kind: str = MISSING
