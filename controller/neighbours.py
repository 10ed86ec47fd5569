"""Letting a user's file import a module beside it that has the name of an installed one.

`python mine.py` would find the user's own `controller.py` first. In our process that name is taken,
and must stay so for all other code. So the user's import is read as a relative one, in a package
that is made of their folder. Only `__import__` is told who is importing, so it is wrapped.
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
from typing import Any, NamedTuple


class _Folder(NamedTuple):
    path: Path
    hidden: set[str]  # its modules that have the names of installed ones
    package: str  # a new name at each load, so that they are read afresh

    def gives(self, name: str, importing_file: str) -> bool:
        """A plain file gives nothing to itself, and nothing with a dot in its name."""
        top = name.partition(".")[0]
        if top not in self.hidden or not (importer := _module_of(importing_file, self.path)):
            return False
        return _is_package(self.path / top) or importer != top == name


_usual_import = builtins.__import__
_folders: dict[Path, _Folder] = {}
_numbers = itertools.count(1)


def unhide_neighbours(file: Path) -> None:
    """It lasts, since a function may import when it is called. Most folders need nothing."""
    folder = (file := file.resolve()).parent
    if hidden := {name for name in _modules_in(folder) - {file.stem} if _is_hidden(name, folder)}:
        package = ModuleType(f"user_folder_{next(_numbers)}")
        package.__path__ = [str(folder)]
        sys.modules[package.__name__] = package
        _folders[folder] = _Folder(folder, hidden, package.__name__)
        builtins.__import__ = _import


def _is_hidden(name: str, folder: Path) -> bool:
    """Whether `import name` finds an installed module, of which the folder's is no copy."""
    if name in sys.builtin_module_names:  # which no file hides, even in Python
        return False
    if name in sys.modules:
        origin = getattr(sys.modules[name], "__file__", None)
    else:
        origin = getattr(find_spec(name), "origin", None)
    if origin is None or _module_of(origin, folder) == name:
        return False
    # A checkout has our own packages. Loaded twice, their classes would not know one another.
    installed = _modules_in(Path(origin).parent) if Path(origin).stem == "__init__" else set()
    return len(installed & _modules_in(folder / name)) <= len(installed) / 2


def _modules_in(folder: Path) -> set[str]:
    return {module.name for module in pkgutil.iter_modules([str(folder)])}


def _is_package(path: Path) -> bool:
    return (path / "__init__.py").exists()


def _module_of(file: str, folder: Path) -> str | None:
    """The module or package in the folder that the file belongs to. A venv there is neither."""
    path = Path(file).resolve()
    if folder not in path.parents:
        return None
    top = folder / path.relative_to(folder).parts[0]
    return top.stem if top == path or _is_package(top) else None


def _import(
    name: str,
    globals: Mapping[str, Any] | None = None,
    locals: Mapping[str, Any] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    file = (globals or {}).get("__file__")
    for folder in list(_folders.values()) if file and not level else ():
        if folder.gives(name, str(file)):
            module = _usual_import(name, {"__package__": folder.package}, None, fromlist, 1)
            if "__path__" not in vars(module):
                vars(module).setdefault("__getattr__", partial(_of_installed, name))
            return module
    return _usual_import(name, globals, locals, fromlist, level)


def _of_installed(module: str, name: str) -> Any:
    """What the user's module lacks is still found, as in `from controller import Client`."""
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(_usual_import(module, fromlist=[name]), name)
