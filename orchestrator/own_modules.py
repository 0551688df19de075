"""Which modules are a user's own, rather than installed, and what their text imports."""

import ast
import hashlib
import os
import pkgutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec
from importlib.util import resolve_name
from pathlib import Path

#: gwsweep's packages. Their tasks have versions, however they are installed.
PROJECT = frozenset({"experiments", "gwsweep", "hydra_plugins", "orchestrator", "storage"})

_LIBRARY_FOLDERS = frozenset({"site-packages", "dist-packages", "lib-dynload"})
_IMPORT_FUNCTIONS = ("import_module", "__import__")


@dataclass(frozen=True)
class Source:
    """A module as it was when it was read. Only its name and its hash are part of a key.

    Attributes
    ----------
    path
        Its file. A folder without an `__init__.py` has none.
    folders
        For a package, where its modules lie.
    """

    name: str
    sha256: str
    content: bytes = field(compare=False, repr=False)
    path: str | None = field(compare=False)
    folders: tuple[str, ...] | None = field(compare=False)

    @classmethod
    def read(cls, name: str, path: str | None, folders: Sequence[str] | None = None) -> Source:
        """Read a module's file once, for both its hash and the code that runs."""
        content = Path(path).read_bytes() if path else b""
        places = None if folders is None else tuple(folders)
        return cls(name, hashlib.sha256(content).hexdigest(), content, path, places)

    @property
    def is_text(self) -> bool:
        """Whether this is Python source, and not a compiled extension."""
        return self.path is None or self.path.endswith(".py")

    @property
    def package(self) -> str:
        """The package from which its relative imports start."""
        return self.name if self.folders is not None else self.name.rpartition(".")[0]


def is_own(spec: ModuleSpec) -> bool:
    """Whether a module is neither Python's, nor gwsweep's, nor part of an installed library.

    A package that is installed as editable lies where its author edits it, and so is own.
    """
    if spec.name.partition(".")[0] in PROJECT:
        return False
    if spec.has_location and spec.origin:
        return not is_installed(spec.origin)
    if spec.origin is None and spec.submodule_search_locations:
        return any(
            Path(folder).is_dir() and not is_installed(folder)
            for folder in spec.submodule_search_locations
        )
    return False


@cache
def is_installed(place: str) -> bool:
    """Whether a file or a folder is part of Python or of an installed library."""
    path = Path(place).absolute()
    if not _LIBRARY_FOLDERS.isdisjoint(path.parts):
        return True
    if path.is_relative_to(Path(os.__file__).parent):
        return True
    # `pip install --target` and some clusters' module systems install into folders of any name.
    return any(path in _installed_in(folder) for folder in path.parents)


@cache
def _installed_in(folder: Path) -> frozenset[Path]:
    """The files, and their folders, that an installer has recorded as put into a folder."""
    paths: set[Path] = set()
    for record in folder.glob("*.dist-info"):
        for file in metadata.Distribution.at(record).files or ():
            paths.update(folder / each for each in (file, *file.parents[:-1]))
    return frozenset(paths)


def later_imports(source: Source, has_run: bool) -> Iterator[str]:
    """The names of the modules that a module may still import.

    Parameters
    ----------
    source
        The module.
    has_run
        Whether its top level has run, so that only the imports in its functions are still to come.

    Yields
    ------
    str
        Absolute names. Some are not modules, as `from a import b` yields `a.b` whatever `b` is.
    """
    try:
        tree = ast.parse(source.content if source.is_text else "")
    except SyntaxError:
        # It imports nothing, and the error shows if it is ever imported itself.
        return
    scopes: list[ast.AST] = [tree]
    if has_run:
        functions = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
        scopes = [node for node in ast.walk(tree) if isinstance(node, functions)]
    for scope in scopes:
        for node in ast.walk(scope):
            for name in _imported_by(node, source):
                # A relative import outside any package fails when it runs.
                with suppress(ImportError):
                    yield resolve_name(name, source.package)


def _imported_by(node: ast.AST, source: Source) -> list[str]:
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=None, names=names, level=level):
            return ["." * level + alias.name for alias in names]
        case ast.ImportFrom(module=module, names=names, level=level):
            return [f"{'.' * level}{module}.{alias.name}" for alias in names]
        case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=arguments):
            if called in _IMPORT_FUNCTIONS:
                match arguments:
                    case [ast.Constant(value=str(name)), *_]:
                        return [name]
                # The name is computed, and so may be that of any module beside this one.
                folder = str(Path(source.path or "").parent)
                prefix = f"{source.package}." if source.package else ""
                return list(_modules_in(folder, prefix))
    return []


def _modules_in(folder: str, prefix: str) -> Iterator[str]:
    for module in pkgutil.iter_modules([folder]):
        yield prefix + module.name
        if module.ispkg:
            yield from _modules_in(f"{folder}/{module.name}", f"{prefix}{module.name}.")
