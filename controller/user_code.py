"""Finding the function or class that a user names as FILE.py:NAME."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from controller.neighbours import unhide_neighbours
from sim.checked import suggest
from sim.user_errors import described

if TYPE_CHECKING:
    from policies.python_controller import PythonController

_folders: set[str] = set()  # those that we have put on sys.path


def names_code(argument: str) -> bool:
    """Whether a command's argument is meant as FILE.py:NAME, and not as a file of data."""
    return argument.lower().endswith(".py") or ".py:" in argument.lower()


def load(spec: str) -> Callable[..., Any]:
    """Run the file, as `import` would, and give what it calls NAME."""
    file, _, name = spec.rpartition(":")
    if not (file.lower().endswith(".py") and name):
        raise ValueError(f"write FILE.py:NAME, with the name of a function or class, not {spec}")
    if not (path := Path(file)).is_file():
        raise ValueError(f"there is no file {file}")
    names = vars(module := _run(path))
    if not callable(names.get(name)):
        own = [n for n, v in names.items() if getattr(v, "__module__", None) == module.__name__]
        remedy = suggest(name, own) if own else "it defines none"
        raise ValueError(f"{file} has no function or class {name!r}; {remedy}")
    found: Callable[..., Any] = names[name]
    return found


def load_controller(spec: str) -> "PythonController":
    from policies.python_controller import PythonController  # here, since it loads numba

    return PythonController(load(spec), name=Path(spec).name)


def printing_aside() -> AbstractContextManager[object]:
    """Within it, what the user's code prints goes to standard error, and not into our JSON."""
    return redirect_stdout(sys.stderr)


def _run(path: Path) -> ModuleType:
    """Under a name of its own, so that a file called sim.py or random.py hides no package."""
    module = sys.modules[f"user_{path.stem}"] = ModuleType(f"user_{path.stem}")
    module.__file__ = str(path)
    try:
        with _importing_from(path.resolve().parent):
            unhide_neighbours(path)
            exec(compile(path.read_bytes(), path, "exec"), vars(module))  # never stale bytecode
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot load {path}: {described(error)}") from error
    return module


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """The modules beside a file are its own: another student's may have the same names."""
    known = set(sys.modules)
    sys.path[:] = [entry for entry in sys.path if entry not in _folders]
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _folders.add(str(folder))
    try:
        yield
    finally:
        for name in sys.modules.keys() - known:
            top, file = name.partition(".")[0], getattr(sys.modules[name], "__file__", None) or ""
            if top not in known and file.startswith(str(folder / top)):
                del sys.modules[name]
