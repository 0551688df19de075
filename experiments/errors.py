"""The error that users can fix, and how its messages name a setting.

The science packages know a setting as a field of a class. Users of the command line know it by
its config key. A message names it with `setting`, and the code that builds the class from a
config declares the key with `name_settings`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

# By class, the config group of all its fields; by class and field, the key of one.
_GROUPS: dict[type, str] = {}
_KEYS: dict[tuple[type, str], str] = {}


class InputError(ValueError):
    """A file or setting is unusable. The message names it, and is shown without a traceback."""


def name_settings(owner: type, group: str | None = None, /, **keys: str) -> None:
    """Declare the config keys from which a class's fields are set.

    Call this at the top level of a module that the class's tasks import, so that it also holds
    on the actors.

    Parameters
    ----------
    owner
        The class. Its subclasses are covered too.
    group
        The config group that has a key of the same name for each field.
    **keys
        The full keys of the fields for which that is not so.
    """
    if group is not None:
        _GROUPS[owner] = group
    for name, key in keys.items():
        _KEYS[owner, name] = key


def setting(owner: type, name: str, entry: str = "") -> str:
    """Name a setting for a message.

    Parameters
    ----------
    owner, name
        The class that holds the setting, and the name of its field.
    entry
        What stands for `{}` in a key such as `data.prior_of.{}`.

    Returns
    -------
    str
        The config key if one is declared, and otherwise `Class.field`.
    """
    for base in owner.__mro__:
        if (base, name) in _KEYS:
            return _KEYS[base, name].format(entry)
        if base in _GROUPS:
            return _in_group(_GROUPS[base], name)
    return f"{owner.__name__}.{name}"


def _in_group(group: str, name: str) -> str:
    return f"{group}.{name}" if group else name


def _name(owner: type | str, name: str) -> str:
    return _in_group(owner, name) if isinstance(owner, str) else setting(owner, name)


def require_at_least(owner: type | str, settings: object, **limits: float) -> None:
    """Check the lower limits of settings.

    Parameters
    ----------
    owner
        The class by which `setting` names them, or their config group.
    settings
        An object with an attribute for each limit. None means unset, and passes.
    **limits
        The least value that each may have.

    Raises
    ------
    InputError
        For the first setting that is too small, or NaN.
    """
    for name, least in limits.items():
        value = getattr(settings, name)
        if value is not None and not value >= least:
            raise InputError(f"{_name(owner, name)} must be at least {least}, got {value}")


def require_at_most(owner: type | str, settings: object, **limits: float) -> None:
    """Check the upper limits of settings, as `require_at_least` checks the lower ones."""
    for name, most in limits.items():
        value = getattr(settings, name)
        if value is not None and not value <= most:
            raise InputError(f"{_name(owner, name)} must be at most {most:g}, got {value}")


@contextmanager
def import_optional(feature: str) -> Iterator[None]:
    """Turn a failed import of a cross-check library into advice that names the feature."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f'{feature} needs {error.name}; in the checkout, run: pip install ".[crosscheck]"'
        ) from error
