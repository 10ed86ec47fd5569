"""Letting a user's file import a module beside it that has the name of an installed one.

`python mine.py` would find the user's own `controller.py` first. In our process that name is taken,
and must stay so for all other code. So the user's import is read as a relative one, in a package
that is made of their folder.
"""

import builtins
import itertools
import pkgutil
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

_numbers = itertools.count(1)


def unhide_neighbours(file: Path) -> None:
    """It lasts, since a function may import when it is called. Most folders need nothing."""
    folder, own = (file := file.resolve()).parent, file.stem
    names = {module.name for module in pkgutil.iter_modules([str(folder)])} - {own}
    if hidden := {name for name in names if _is_taken(name, folder)}:
        builtins.__import__ = _Importer(folder, names | {own}, hidden)


def _is_taken(name: str, folder: Path) -> bool:
    if name in sys.builtin_module_names:  # which no file hides, even in Python
        return False
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", None)
    else:
        origin = getattr(find_spec(name), "origin", None)
    return origin is not None and _module_of(origin, folder) != name


def _module_of(file: str, folder: Path) -> str | None:
    """The module or package in the folder that the file belongs to, if any."""
    path = Path(file).resolve()
    return Path(path.relative_to(folder).parts[0]).stem if folder in path.parents else None


class _Importer:
    """Stands in for `__import__`, and changes only what the user's own modules are given."""

    def __init__(self, folder: Path, modules: set[str], hidden: set[str]) -> None:
        self._folder, self._modules, self._hidden = folder, modules, hidden
        self._usual = builtins.__import__
        self._package = f"user_folder_{next(_numbers)}"
        sys.modules[self._package] = package = ModuleType(self._package)
        package.__path__ = [str(folder)]

    def __call__(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level or not self._means_neighbour(name, (globals or {}).get("__file__")):
            return self._usual(name, globals, locals, fromlist, level)
        module = self._usual(name, {"__package__": self._package}, None, fromlist, 1)
        if "__path__" not in vars(module):
            vars(module).setdefault("__getattr__", partial(_of_installed, name))
        return module

    def _means_neighbour(self, name: str, importing_file: str | None) -> bool:
        """A plain file means neither itself, nor anything with a dot in its name."""
        top = name.partition(".")[0]
        if top not in self._hidden or not importing_file:
            return False
        importer = _module_of(importing_file, self._folder)
        is_package = (self._folder / top / "__init__.py").exists()
        return importer in self._modules and (is_package or importer != top == name)


def _of_installed(module: str, name: str) -> Any:
    """What the user's module lacks is still found, as in `from controller import Client`."""
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(__import__(module, fromlist=[name]), name)
