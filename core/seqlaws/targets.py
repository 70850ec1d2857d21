"""Loading a target, and reading what it declares."""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any
from zlib import crc32

from seqlaws.conventions import Conventions, resolve
from seqlaws.dtypes import FORMATS
from seqlaws.errors import UsageError, one_line, unknown_name
from seqlaws.installed import install_command
from seqlaws.libraries import open_library
from seqlaws.libraries.base import Library
from seqlaws.names import OPERATION_NAMES, named_backends, split_target
from seqlaws.operations import signature_of

_ATTRIBUTES = ("array_library", "dtypes", "device", "conventions")


@dataclass(frozen=True)
class Function:
    """One operation of a target."""

    call: Callable[..., Any]
    options: tuple[str, ...]  # those of the protocol's that its signature has
    always_passed: Mapping[str, Any]  # the protocol's defaults, where its signature has none
    own_parameters: tuple[str, ...] = ()  # those with a default that the protocol does not know


@dataclass(frozen=True)
class Target:
    name: str
    functions: Mapping[str, Function]
    library: Library
    dtypes: tuple[str, ...]
    conventions: Conventions
    near_misses: Mapping[str, str]  # a name that the backend has -> the protocol's name

    @property
    def usual_dtype(self) -> str:
        return "float32" if "float32" in self.dtypes else self.dtypes[-1]


def load(target: str) -> Any:
    """The backend that a TARGET names: a bundled name, a module, a file or an attribute."""
    source, attribute = split_target(target)
    named = named_backends()
    try:
        if source.endswith(".py"):
            module = _run_file(Path(source).expanduser())
        elif source in named:  # without a colon, resolve_name would swallow an ImportError
            module = resolve_name(named[source] if ":" in named[source] else f"{named[source]}:")
        else:
            module = _import(source)
        for part in filter(None, attribute.split(".")):
            if not hasattr(module, part):
                raise UsageError(f"{source} has no attribute {attribute!r}")
            module = getattr(module, part)
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(_why_not(target, error, named)) from error
    return module


def open_target(target: Any) -> Target:
    if isinstance(target, str | PathLike):
        return describe(load(str(target)), str(target))
    return describe(target, _name_of(target))


def _name_of(backend: Any) -> str:
    """A TARGET that loads this backend, where there is one."""
    if isinstance(backend, ModuleType):
        from_file = backend.__name__.startswith(("seqlaws_target_", "__main__"))
        return (from_file and getattr(backend, "__file__", None)) or backend.__name__
    if hasattr(backend, "__qualname__"):
        return f"{backend.__module__}:{backend.__qualname__}"
    return f"<{type(backend).__name__} object>"


def _why_not(target: str, error: BaseException, named: Mapping[str, str]) -> str:
    message = f"cannot load {target}: {type(error).__name__}: {one_line(str(error))}"
    if isinstance(error, ModuleNotFoundError) and error.name:
        if "/" in target and Path(target).is_dir():
            return f"cannot load {target}: it is a folder, and a TARGET is a file or a module"
        if (source := split_target(target)[0]) in named:
            return f"{message}. Install it with: {install_command(source, error.name)}"
        if nearest := get_close_matches(target, named, n=1):
            return f"{message}. Did you mean {nearest[0]!r}?"
    return message


def _search_first(folder: Path) -> None:
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]


def _import(name: str) -> ModuleType:
    _search_first(Path.cwd())  # as `python -m` does, so that a checkout hides an installed copy
    return import_module(name)


class _FreshLoader(SourceFileLoader):
    """Skips cached bytecode, which goes stale when a file is edited twice within a second."""

    def get_code(self, fullname: str) -> Any:
        return self.source_to_code(self.get_data(self.path), self.path)


def _run_file(path: Path) -> ModuleType:
    if not path.is_file():
        nearest = get_close_matches(str(path), map(str, path.parent.glob("*.py")), 1, 0.8)
        hint = "".join(f". Did you mean {one}?" for one in nearest)
        raise UsageError(f"cannot load {path}: no such file{hint}")
    _search_first(Path.cwd())  # where a project's own package lies, if it is not installed
    path = path.resolve()
    _search_first(path.parent)  # as `python path.py` does
    name = f"seqlaws_target_{crc32(bytes(path)):08x}"
    loader = _FreshLoader(name, str(path))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    loader.exec_module(module)
    return module


def describe(backend: Any, name: str) -> Target:
    """Read a backend's functions and declarations, refusing any that make no sense."""
    if inspect.isclass(backend):
        backend = _instantiate(backend, name)
    elif inspect.isroutine(backend) and backend.__name__ in OPERATION_NAMES:
        home = vars(sys.modules.get(backend.__module__, SimpleNamespace()))
        declared = {key: home[key] for key in _ATTRIBUTES if key in home}
        backend = SimpleNamespace(**{backend.__name__: backend}, **declared)
    functions = {
        op: _read_signature(getattr(backend, op), op)
        for op in OPERATION_NAMES
        if callable(getattr(backend, op, None))
    }
    near_misses = _near_misses(backend)
    if not functions:
        hints = "".join(f" Did you mean {new!r} for {old!r}?" for old, new in near_misses.items())
        raise UsageError(
            f"{name} has none of the protocol's functions.{hints} They are: "
            + ", ".join(OPERATION_NAMES)
            + ".\nTo wrap a function of another name: seqlaws template FILE --op NAME"
        )
    library = open_library(
        getattr(backend, "array_library", "numpy"), getattr(backend, "device", "cpu")
    )
    dtypes = _read_dtypes(backend, library)
    conventions = resolve(getattr(backend, "conventions", {}))
    return Target(name, functions, library, dtypes, conventions, near_misses)


def _instantiate(backend: type, name: str) -> Any:
    members = [inspect.getattr_static(backend, op, None) for op in OPERATION_NAMES]
    if not any(inspect.isfunction(member) for member in members):
        return backend  # a namespace of static methods
    try:
        return backend()
    except Exception as error:
        raise UsageError(f"{name} is a class, and calling it failed: {error!r}") from error


def _read_dtypes(backend: Any, library: Library) -> tuple[str, ...]:
    possible = ("float64",) if library.name == "python" else tuple(FORMATS)
    dtypes = getattr(backend, "dtypes", possible[-2:])
    dtypes = [dtypes] if isinstance(dtypes, str) else dtypes
    if not isinstance(dtypes, list | tuple | set | frozenset) or not dtypes:
        raise UsageError(f"dtypes must list some of {', '.join(possible)}, not {dtypes!r}")
    for dtype in dtypes:
        if not isinstance(dtype, str) or dtype not in possible:
            raise unknown_name(f"dtype for {library.name} arrays", dtype, possible)
    return tuple(dtype for dtype in possible if dtype in dtypes)


def _read_signature(call: Callable[..., Any], op: str) -> Function:
    try:
        # A torch module's __call__ takes anything; the options are those of its forward.
        parameters = inspect.signature(getattr(call, "forward", call)).parameters
    except ValueError:  # a compiled function with no signature
        return Function(call, (), {})
    defaults = signature_of(op).options
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    named = {name: p for name, p in parameters.items() if p.kind is not p.POSITIONAL_ONLY}
    options = tuple(name for name in defaults if takes_any or name in named)
    needed = [
        name for name in options if name in named and named[name].default is inspect.Parameter.empty
    ]
    own = [n for n, p in named.items() if n not in defaults and p.default is not p.empty]
    return Function(call, options, {name: defaults[name] for name in needed}, tuple(own))


def _near_misses(backend: Any) -> dict[str, str]:
    absent = [name for name in (*OPERATION_NAMES, *_ATTRIBUTES) if not hasattr(backend, name)]
    return {
        name: nearest[0]
        for name in dir(backend)
        if not name.startswith("_")
        and name not in (*OPERATION_NAMES, *_ATTRIBUTES)
        and (nearest := get_close_matches(name.lower(), absent, n=1, cutoff=0.8))
    }
