"""A call of an entry, as a dialogue: Python names the next step, and the Fortran takes it."""

from __future__ import annotations

import importlib
import json
import os
import re
import struct
import sys
import traceback
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, cast

import jax

from .bindings import Allocation, Leaf, Members, Results, Site, Unsupported, boxed, encoded
from .channels import ARGUMENTS, STATE, Channel, Places, parse
from .checks import StaticValues, difference, nudged, require_apart, rounding
from .choice import Choice

# The same numbers stand in fgpt_bridge.f90.
ENTER, LEAVE, SETTLE, NEXT, FIND = range(5)


def _reply(*numbers: int, text: bytes = b"") -> bytes:
    return struct.pack("32i", *numbers, *[0] * (32 - len(numbers))) + text


DONE, GO_ON, LEND, REALLOCATE = map(_reply, range(4))
PRINT, STOP = 4, 5
Steps = Generator[bytes, None, None]
_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")
_STOP = re.compile(r".*?: (ERROR )?STOP\b ?(.*)", re.S)


class Entry:
    """An entry of the package, and its bindings for each layout that the Fortran has lent."""

    def __init__(self, package: Any, plan: dict[str, Any], name: str) -> None:
        self.name, self.facts, self.plan = name, plan["entries"][name], plan
        self.function, self.groups = package.model.ENTRIES[name], package.Model._variables
        self.reversed = package._LAYOUT == "c"
        self.static_values = StaticValues()
        self.bound = lru_cache(maxsize=256)(self._bind)
        self.require_apart = lru_cache(maxsize=1 << 14)(self._require_apart)

    def _site(self, reads: str, writes: str) -> Site:
        read, written = (frozenset(map(tuple, self.facts[key])) for key in (reads, writes))
        return Site(self.reversed, self.plan["spellings"], read, written)

    def _bind(self, channel: int, layout: bytes) -> dict[str, Members]:
        """By group of the model. The arguments have the group ""."""
        items = {name: boxed(item) for name, item in parse(layout).items()}
        if channel == ARGUMENTS:
            given = {name: items[lent] for lent, name in self.facts["arguments"].items()}
            return {"": Members(self.function.variables, given, self._site("read", "written"))}
        site = self._site("state_read", "state_written" if channel == STATE else "ever_written")
        return {
            group: Members(
                self.groups[group].type._variables,
                {name: items[lent] for lent, name in names.items()},
                site.inside(group),
            )
            for group, names in self.plan["channels"][channel].items()
        }

    def watch(self, lent: Iterable[tuple[bytes, Places]]) -> None:
        static = frozenset(map(tuple, self.facts["static"]))
        if warning := self.static_values.note(pair for pair in self._leaves(lent) if pair[0].site.meets(static)):
            print(f"fgpt: warning: {self.name} {warning}", file=sys.stderr)

    def _require_apart(self, *lent: tuple[bytes, Places]) -> None:
        require_apart(self._leaves(lent))

    def _leaves(self, lent: Iterable[tuple[bytes, Places]]) -> Iterator[tuple[Leaf, Places]]:
        """The arguments and module variables that it uses."""
        return (
            (leaf, places)
            for channel, (layout, places) in enumerate(lent)
            for members in self.bound(channel, layout).values()
            for leaf in members.leaves()
            if leaf.used
        )


class Bridge:
    def __init__(self, channels: int) -> None:
        self.plan = json.loads(Path(__file__).with_name("plan.json").read_text())
        self.channels = list((Channel * len(self.plan["channels"])).from_address(channels))
        self._names = list(self.plan["entries"])
        self.compares = os.environ.get("FGPT_COMPARE", "") not in ("", "0")
        self.counts: Counter[str] = Counter()
        self.current = ""  # the entry that was called last
        self.steps: Iterator[bytes] = iter(())
        self.allocations: dict[str, Allocation] = {}
        self.printed: list[bytes] = []
        self.saved: dict[str, dict[str, Any]] = {}  # SAVE variables, until the Fortran next runs their procedure
        self.depth = 0  # of entries that run in Fortran, to be compared
        self.expected: dict[str, dict[str, Any]] | Exception = {}
        self.inputs: Any = None  # of that call, which the Fortran goes on to change
        sys.path.append(os.getcwd())
        jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]

    # ------------------------------------------------------------ made on first use, where errors become stops

    @cached_property
    def package(self) -> Any:
        package = importlib.import_module(self.plan["package"])
        if self.plan["prints"]:
            self._relay_output(importlib.import_module(f"{package.__name__}._runtime.io.files"))
        return package

    @cached_property
    def entries(self) -> list[Entry]:
        return [Entry(self.package, self.plan, name) for name in self.plan["entries"]]

    @cached_property
    def initial(self) -> Any:
        return self.package.Model()

    @cached_property
    def _defaults(self) -> dict[str, dict[str, Any]]:
        return {name: group._fields() for name, group in self.initial._fields().items()}

    @cached_property
    def choice(self) -> Choice | None:
        return Choice(reference) if (reference := os.environ.get("FGPT_MODEL")) else None

    def _relay_output(self, files: Any) -> None:
        """The Fortran has the files, so it writes the lines."""
        printed = self.printed

        class Relay(files.Unit):  # type: ignore[misc]
            def __init__(self, number: int) -> None:
                super().__init__()
                self.number, self.written = number, 0

            def emit(self, text: str, advance: bool) -> None:
                printed.append(_reply(PRINT, self.number, advance, text=files.encode(text)))
                self.written = 0 if advance else self.written + len(text)

        class Units(dict[int, Relay]):
            def __contains__(self, number: object) -> bool:
                return True

            def __missing__(self, number: int) -> Relay:
                return self.setdefault(number, Relay(number))

        files.UNITS = Units()

    # ------------------------------------------------------------ the dialogue

    def __call__(self, verb: int, number: int, text: bytes) -> bytes:
        if verb == FIND:
            if (wanted := self.allocations.get(text.decode())) is None:
                return _reply(0)
            bounds = (bound for low, n in zip(wanted.lower, wanted.shape, strict=True) for bound in (low, low + n - 1))
            return _reply(1 + wanted.exists, wanted.length, *bounds, text=wanted.type_name.encode())
        if verb != NEXT:
            self.steps = (self._enter, self._leave, self._settle)[verb](number)
        try:
            return next(self.steps, DONE)
        except (Exception, SystemExit) as error:
            self.steps = self._stop(error)
            return next(self.steps)

    def _enter(self, number: int) -> Steps:
        self.depth += self.compares
        if self.depth > 1:
            yield GO_ON
        self.current = self._names[number]
        self.counts[self.current] += 1
        entry = self.entries[number]
        yield LEND
        if self.compares:
            self.inputs = jax.tree.map(partial(nudged, seed=0, sign=0), self._inputs(entry))
            try:
                self.expected = self._run(entry, *self.inputs)
            except self.package.FortranStop as stop:  # the Fortran should come to it too
                self.expected = stop
            self.printed.clear()
            yield GO_ON
        values = self._run(entry, *self._inputs(entry))
        yield from self._store(entry, (ARGUMENTS, STATE), values)
        for channel in entry.facts["saves_written"]:
            groups = self.plan["channels"][channel]
            self.saved |= {group: {name: values[group][name] for name in self._defaults[group]} for group in groups}
            self.channels[channel].lent, self.channels[channel].owed = False, True
        yield from self.printed
        self.printed.clear()

    def _settle(self, channel: int) -> Steps:
        """A procedure is about to run in Fortran, and gets its SAVE variables back."""
        self.channels[channel].owed = False
        yield LEND
        yield from self._store(self.entries[0], (channel,), self.saved)

    def _leave(self, number: int) -> Steps:
        self.depth -= 1
        if self.depth:
            return
        if isinstance(self.expected, Exception):
            raise Unsupported(f"the Fortran and JAX differ: only JAX stopped, at {self.expected}")
        yield LEND
        entry = self.entries[number]
        lent = [channel for channel in entry.facts["saves_written"] if self.channels[channel].lent]
        stores, allocations = self._results(entry, (ARGUMENTS, STATE, *lent), self.expected)

        @cache
        def rerun(seed: int, sign: int) -> dict[Leaf, Any]:
            try:
                values = self._run(entry, *jax.tree.map(partial(nudged, seed=seed, sign=sign), self.inputs))
            except self.package.FortranStop:
                return {}
            finally:
                self.printed.clear()
            return {leaf: value for leaf, _, value in self._results(entry, (ARGUMENTS, STATE, *lent), values)[0]}

        def measure(leaf: Leaf, value: Any) -> Any:
            return rounding(value, ((k, rerun(k, 1).get(leaf, value), rerun(k, -1).get(leaf, value)) for k in range(8)))

        found = [f"{name} is allocated differently" for name in allocations]
        found += [
            text
            for leaf, places, value in stores
            if leaf.item.name not in self.plan["work"]
            if (text := difference(leaf, leaf.view(places), value, partial(measure, leaf, value)))
        ]
        if found:
            raise Unsupported("\n  ".join(["the Fortran and JAX differ:", *found]))

    def _stop(self, error: BaseException) -> Steps:
        jax.effects_barrier()  # type: ignore[no-untyped-call]
        yield from self.printed
        rank = next((f" on rank {os.environ[name]}" for name in _RANKS if name in os.environ), "")
        status, message = 1, str(error)
        if type(error).__name__ == "FortranStop":
            if stop := _STOP.fullmatch(message):  # the exit status is the original's
                status = int(stop[2]) if re.fullmatch(r"-?\d{1,9}", stop[2]) else int(bool(stop[1]))
        elif not isinstance(error, Unsupported):
            message = "Python failed.\n" + "".join(traceback.format_exception(error)).rstrip()
        text = f"fgpt: call {self.counts[self.current]} of {self.current}{rank}: {message}"
        yield _reply(STOP, status, text=text.encode("utf-8", "backslashreplace"))

    # ------------------------------------------------------------ values

    def _inputs(self, entry: Entry) -> tuple[Any, dict[str, Any]]:
        """The model and the arguments."""
        lent = [(channel.layout(), channel.places()) for channel in self.channels[: STATE + 1]]
        entry.require_apart(*lent)
        if self.counts[entry.name] <= StaticValues.CALLS and not entry.function.start_up:
            entry.watch(lent)
        arguments = entry.bound(ARGUMENTS, lent[ARGUMENTS][0])[""].read(lent[ARGUMENTS][1])
        arguments.pop(entry.facts["result"], None)
        for name in arguments.keys() & entry.facts["cleared"]:
            old = arguments[name]
            arguments[name] = " " * len(encoded(old)) if isinstance(old, str) else type(old)()
        return self._model(entry, *lent[STATE]), arguments

    def _run(self, entry: Entry, model: Any, arguments: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """The arguments and the groups of state after the call."""
        result = entry.function(model, **arguments)
        if self.plan["prints"]:
            jax.effects_barrier()  # type: ignore[no-untyped-call]
        outputs = cast(Any, result)._asdict() if isinstance(result, tuple) else {entry.facts["result"]: result}
        groups = {name: vars(group) for name, group in outputs.pop("model", model)._fields().items()}
        for (owner, unused), *tables in self.plan["early"]:
            for group, name in [(owner, unused), *tables] if groups[owner][unused] else ():
                groups[group] = groups[group] | {name: vars(vars(model)[group])[name]}
        return {"": arguments | outputs} | groups

    def _model(self, entry: Entry, layout: bytes, places: Places) -> Any:
        state = {name: members.read(places) for name, members in entry.bound(STATE, layout).items()}
        for number in entry.facts["saves"]:
            if (channel := self.channels[number]).lent:
                bound, own = entry.bound(number, channel.layout()), channel.places()
                state |= {name: members.read(own) for name, members in bound.items()}
            elif channel.owed:
                state |= {name: self.saved[name] for name in self.plan["channels"][number]}
        groups = self.initial._fields()
        for name, values in state.items():
            groups[name] = groups[name]._of(self._defaults[name] | values)
        model = self.initial._of(groups)
        return self.choice(model, layout) if self.choice else model

    def _results(
        self, entry: Entry, channels: tuple[int, ...], values: dict[str, dict[str, Any]]
    ) -> tuple[list[tuple[Leaf, Places, Any]], dict[str, Allocation]]:
        stores: list[tuple[Leaf, Places, Any]] = []
        allocations: dict[str, Allocation] = {}
        for number in channels:
            channel, results = self.channels[number], Results()
            for group, members in entry.bound(number, channel.layout()).items():
                members.collect(values[group], results)
            places = channel.places() if results.values else ()
            stores += [(leaf, places, value) for leaf, value in results.values]
            allocations |= results.allocations
        return stores, allocations

    def _store(self, entry: Entry, channels: tuple[int, ...], values: dict[str, dict[str, Any]]) -> Steps:
        stores, self.allocations = self._results(entry, channels, values)
        while self.allocations:  # each round settles one more level of components
            before = self.allocations
            yield REALLOCATE
            yield LEND
            stores, self.allocations = self._results(entry, channels, values)
            if stuck := before.keys() & self.allocations.keys():
                raise Unsupported(f"{min(stuck)} cannot be allocated as JAX left it")
        for leaf, places, value in stores:
            leaf.store(places, value)
        yield LEND  # which tells the compiler that the variables may have changed
