"""The error that users can fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file or setting is unusable. The message names it, and is shown without a traceback."""


def require_at_least(group: str, settings: object, **limits: float) -> None:
    """Check the lower limits of a config group's settings. None means unset, and passes."""
    for name, least in limits.items():
        value = getattr(settings, name)
        if value is not None and not value >= least:
            key = f"{group}.{name}".lstrip(".")
            raise InputError(f"{key} must be at least {least}, got {value}")


def require_at_most(group: str, settings: object, **limits: float) -> None:
    """Check the upper limits of a config group's settings. None means unset, and passes."""
    for name, most in limits.items():
        if (value := getattr(settings, name)) is not None and not value <= most:
            raise InputError(f"{group}.{name} must be at most {most:g}, got {value}")


@contextmanager
def import_optional(feature: str) -> Iterator[None]:
    """Turn a failed import of a cross-check library into advice."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f'{feature} needs {error.name}; in the checkout, run: pip install ".[crosscheck]"'
        ) from error
