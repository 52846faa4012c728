"""A generated Python package, driven with the values of snapshots."""

from __future__ import annotations

import importlib.util
import inspect
import io
import itertools
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from fgpt.backends.names import class_name, fortran_name, python_name
from fgpt.backends.python import support
from fgpt.backends.python.package import FORMAT
from fgpt.ir.errors import NOWHERE, Position, refuse
from fgpt.replay import snapshot
from fgpt.replay.snapshot import Snapshot, Value, Values, component, is_state, records, variable
from fgpt.runtime.model.variables import shape_of

LOST_BOUNDS = "the lower bounds of {} are not 1, as the package takes them to be"
BOUNDS_HINT = "Add the routine that allocates them as an entry."
_serial = itertools.count()


def load_snapshot(path: str | Path, package: ModuleType) -> tuple[Any, dict[str, Any]]:
    """A `Model` of the package in the state that a captured call started from, and that call's arguments."""
    recorded, driver = snapshot.read(path), Package(package)
    loaded = driver.with_state(package.Model(), recorded.before), driver.arguments(recorded.entry, recorded.before)
    if driver.lost_bounds:
        raise refuse(Position(str(path)), LOST_BOUNDS.format(", ".join(driver.lost_bounds)), BOUNDS_HINT)
    return loaded


@contextmanager
def imported(folder: Path, scratch: Path, search: Path, completed: bool = False) -> Iterator[Package]:
    """The package as it is on disk, apart from any other import of it. --replace functions are sought in `search`."""
    name = f"_fgpt_verified_{next(_serial)}"
    copy = Path(tempfile.mkdtemp(dir=scratch), name)
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("__pycache__", ".*"))  # bytecode may be stale
    if completed:
        support.complete(copy, force=True)
    spec = importlib.util.spec_from_file_location(name, copy / "__init__.py")
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(search.resolve()))
    try:
        try:
            spec.loader.exec_module(module)
        except Exception as error:
            reason = f"{type(error).__name__}: {error}".replace(str(copy), str(folder))
            raise refuse(
                Position(str(folder)), f"cannot import this package: {reason}", "Translate it again."
            ) from error
        if getattr(module, "_FORMAT", None) != FORMAT:
            raise refuse(
                Position(str(folder)), "this version of fgpt did not write this package", "Translate it again."
            )
        yield Package(module)
    finally:
        sys.path.remove(str(search.resolve()))
        for loaded in [key for key in sys.modules if key.partition(".")[0] == name]:
            del sys.modules[loaded]


class Package:
    """Converts between a snapshot's values and the package's. Arrays may be JAX tracers."""

    def __init__(self, module: ModuleType) -> None:
        self.module = module
        self.target: str = module._TARGET
        self.reversed = module._LAYOUT == "c"
        self.lost_bounds: dict[str, None] = {}  # arrays given with lower bounds that the package takes to be 1

    def entry(self, key: str) -> Any:
        entries = self.module.model.ENTRIES
        if not (name := _spelling(key, entries)):
            raise refuse(
                NOWHERE, f"the package has no entry {key}", f"It has {', '.join(entries)}. Translate it again."
            )
        return entries[name]

    def declared(self, name: str) -> tuple[str, str, Any] | None:
        """The group and the field that hold a state variable, and its declaration."""
        owner, _, own = name.rpartition(".")
        groups = self.module.Model._variables
        plain, field = python_name(owner.replace(".", "_")), python_name(own)
        for group in (plain, f"{plain}_saved"):  # the second, where a method has the name
            if group in groups and field in groups[group].type._variables:
                return group, field, groups[group].type._variables[field]
        return None

    def without_namesake(self, names: Iterable[str]) -> list[str]:
        """The model's variables that stand for none of the Fortran's by name, such as a pointer's choice of target."""
        known = {found[:2] for name in names if (found := self.declared(name))}
        return [
            f"{group}.{field}"
            for group, declaration in self.module.Model._variables.items()
            for field in declaration.type._variables
            if (group, field) not in known and group not in ("replaced", "random") and "_lbound" not in field
        ]

    # ------------------------------------------------------------ into the package

    def with_state(self, model: Any, values: Values) -> Any:
        changes: dict[str, dict[str, Any]] = {}
        for name in values:
            if is_state(name) and name == variable(name) and (found := self.declared(name)):
                group, field, _ = found
                siblings = self.module.Model._variables[group].type._variables
                changes.setdefault(group, {}).update(self._members({field: name}, siblings, values))
        return model.replace(**changes) if changes else model

    def arguments(self, key: str, values: Values) -> dict[str, Any]:
        entry = self.entry(key)
        accepted = inspect.signature(getattr(self.module.Model, entry.name)).parameters
        given = self._members({name: fortran_name(name) for name in entry.variables}, entry.variables, values)
        return {name: value for name, value in given.items() if name in accepted and value is not None}

    def _members(self, names: Mapping[str, str], declarations: Mapping[str, Any], values: Values) -> dict[str, Any]:
        members = {}
        for field, name in names.items():
            if name in values:
                members[field] = self._python(name, declarations[field], values)
                for axis, bound in enumerate(value.bounds if (value := values[name]) else (), 1):
                    if (hidden := f"{fortran_name(field)}_lbound{axis}") in declarations:
                        members[hidden] = bound
                    elif bound != 1 and declarations[field].allocatable:
                        self.lost_bounds[component(name)] = None
        return members

    def _python(self, name: str, declaration: Any, values: Values) -> Any:
        value = values[name]
        if value is None:
            return None
        data = value.data
        if value.type_name:
            if value.type_name == snapshot.UNKNOWN_TYPE:
                raise refuse(
                    NOWHERE, f"{name} has a type that the entries do not know", "Add its file, and capture again."
                )
            fields, variant = declaration.type._variables, _variants(declaration).get(class_name(value.type_name))
            own = variant._own if variant else {field: field for field in fields}
            data = np.empty(data.shape, object)
            for index in np.ndindex(data.shape):
                names = {kept: f"{name}{value.subscripts(index)}%{fortran_name(field)}" for field, kept in own.items()}
                data[index] = self._members(names, fields, values) | ({"type_tag": variant._tag} if variant else {})
        elif data.dtype.kind == "S":
            data = np.strings.decode(data, "utf-8", "surrogateescape")
        data = data.T if self.reversed else data
        return data.tolist() if data.dtype.kind in "OU" else data[()]

    # ------------------------------------------------------------ out of the package

    def call(self, model: Any, given: Snapshot, state: Iterable[str]) -> tuple[Any, Values]:
        """The model after the call, and the outputs with those of `state` that the package has."""
        entry = self.entry(given.entry)
        model = self.with_state(model, given.before)
        result = getattr(model, entry.name)(**self.arguments(given.entry, given.before))
        values: Values = {}
        for name, declaration in entry.variables.items():
            if declaration.intent != "in":
                output = getattr(result, name) if isinstance(result, tuple) else result
                own = given.entry.rpartition(".")[2] if declaration.intent == "result" else fortran_name(name)
                self._flatten(own, declaration, output, (), values)
        model = getattr(result, "model", model) if isinstance(result, tuple) else model
        return model, values | self.state(model, state)

    def state(self, model: Any, names: Iterable[str]) -> Values:
        values: Values = {}
        for name in names:
            if found := self.declared(name):
                group, field, declaration = found
                self._flatten(name, declaration, getattr(getattr(model, group), field), (), values)
        return values

    def _flatten(self, name: str, declaration: Any, value: Any, front: tuple[int, ...], values: Values) -> None:
        """`front` picks one from the arrays of records that `value` is a field of."""
        if declaration.allocatable and front:
            value, front = value[front], ()
        if hasattr(value, "codes") and declaration.type is str:  # JAX's `Text`, which a derivative has no use for
            value = None if isinstance(value.codes, sys.modules["jax"].core.Tracer) else np.asarray(value)[()]
        if value is None or (callable(value) and not declaration.is_record):
            values[name] = None
        elif declaration.is_record:
            shape = shape_of(value)[len(front) :] if declaration.shape else ()
            variant = _variant_of(declaration, value, front)
            fields = variant._own if variant else {field: field for field in value._variables}
            title = re.sub(r"(?<=.)(?=[A-Z])", "_", variant.__name__).lower() if variant else type(value).__name__
            whole = values[name] = records(title, shape[::-1] if self.reversed else shape)
            for index in np.ndindex(whole.data.shape):
                inner = (*front, *(index[::-1] if self.reversed else index))
                for field, kept in fields.items():
                    own = f"{name}{whole.subscripts(index)}%{fortran_name(field)}"
                    self._flatten(own, value._variables[kept], getattr(value, kept), inner, values)
        else:
            data = value[front] if front else value
            if declaration.type is str:
                data = np.strings.encode(np.asarray(data, str), "utf-8", "surrogateescape")
            data = data if hasattr(data, "aval") else np.array(data)  # a copy, since NumPy models change in place
            values[name] = Value(data.T if self.reversed else data)

    @contextmanager
    def session(self, state: Iterable[str]) -> Iterator[Session]:
        yield Session(self, list(state))


def _variants(declaration: Any) -> dict[str, Any]:
    """The classes for the types of a family that is merged into one record, by name."""
    return {each.__name__: each for each in declaration.type._public.__subclasses__()}


def _variant_of(declaration: Any, value: Any, front: tuple[int, ...]) -> Any:
    """None for the root of a family, and where no tag is known."""
    variants = {each._tag: each for each in _variants(declaration).values()}
    with suppress(TypeError, IndexError):  # it is traced, or the array is empty
        return variants.get(int(np.asarray(value.type_tag)[front].flat[0])) if variants else None
    return None


def _spelling(key: str, names: Mapping[str, Any]) -> str:
    """A procedure goes by its own name unless another has that too."""
    spellings = (python_name(key.replace(".", "_")), python_name(key.rpartition(".")[2]))
    return next((name for name in spellings if name in names), "")


class Session:
    """A model whose state lasts from call to call, as `reference.Session` has."""

    def __init__(self, package: Package, state: list[str]) -> None:
        self.package, self._state = package, state
        self.model = package.module.Model()
        self._printed = io.StringIO()

    def call(self, given: Snapshot) -> Snapshot:
        package = self.package
        if given.entry == snapshot.STATE_ONLY:
            return Snapshot(given.entry, after=package.state(self.model, self._state))
        self._printed = io.StringIO()
        with redirect_stdout(self._printed), redirect_stderr(io.StringIO()):
            self.model, values = package.call(self.model, given, self._state)
            if package.target == "jax":
                sys.modules["jax"].effects_barrier()
        after = {name: value and Value(np.asarray(value.data), (), value.type_name) for name, value in values.items()}
        unchanged = {name: value for name, value in given.before.items() if not is_state(name)}
        returned = {variable(name) for name in after}
        after |= {name: value for name, value in unchanged.items() if variable(name) not in returned}
        return Snapshot(given.entry, given.before, after, given.call)

    def printed(self) -> str:
        return self._printed.getvalue()
