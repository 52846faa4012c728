"""What to differentiate: for each entry, its inputs and outputs."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace

from fgpt.backends.fortran.tapenade.dialect import Mention
from fgpt.ir import nodes as n
from fgpt.ir import walk
from fgpt.ir.analysis.effects import Effects, callees, formals
from fgpt.ir.analysis.flow import Flow
from fgpt.ir.errors import NOWHERE, Problem, Refusal
from fgpt.ir.passes.storage.sharing import find_blocks
from fgpt.options import Options


@dataclass(frozen=True)
class Head:
    key: str
    wrt: tuple[n.Symbol, ...]
    of: tuple[n.Symbol, ...]

    def text(self, names: Mapping[Hashable, str]) -> str:
        """As `-head` takes it. `names` are those in the entry; a result may go by its function's."""
        of, wrt = (" ".join(names.get(s) or names[self.key] for s in side) for side in (self.of, self.wrt))
        return f"{names[self.key]}({of})/({wrt})"


def is_continuous(type: n.Type, inside: tuple[n.DerivedType, ...] = ()) -> bool:
    """Whether it is real or complex, or has such a component."""
    if type.derived and type.derived not in inside:
        return any(is_continuous(field.type, (*inside, type.derived)) for field in type.derived.fields)
    return type.base in n.REALS


def choose(program: n.Program, flow: Flow, options: Options) -> list[Head]:
    """By default: the real arguments, and the real state that an entry carries from one call to the next."""
    entries = [program.procedures[key] for key in program.entries]
    inputs, outputs, heads, setting_up = [], [], [], []
    for entry in entries:
        effect, own = flow.effects.procedure(entry), formals(entry)
        exposed = flow.body(entry.body).exposed
        visible = [s for s in (*own, *effect.reads, *effect.writes) if s in own or s.is_state]
        visible = [s for s in dict.fromkeys(visible) if is_continuous(s.type)]
        read = [s for s in visible if s in exposed and s.intent != "out" and s is not entry.result]
        written = [s for s in visible if s in effect.writes or s is entry.result]
        carried = [s for s in read if s in written and s not in effect.reshapes]
        wrt = _named(read, options.wrt, entry) if options.wrt else [s for s in read if s in own or s in carried]
        of = _named(written, options.of, entry) if options.of else [s for s in written if s in own or s in carried]
        inputs += [(s, entry) for s in read]
        outputs += [(s, entry) for s in written]
        if wrt and of:
            heads.append(Head(entry.key, tuple(wrt), tuple(of)))
        elif wrt and written and not options.of:
            setting_up.append(Head(entry.key, tuple(wrt), tuple(written)))
    problems = [*_unknown("--wrt", "input", options.wrt, inputs), *_unknown("--of", "output", options.of, outputs)]
    if not problems and not heads and not setting_up:
        hint = "Name an entry that computes reals from reals, and choose them with --wrt and --of."
        problems = [Problem(entries[0].pos, "no entry has both a real input and a real output to differentiate", hint)]
    if problems:
        raise Refusal(problems)
    return heads or setting_up  # an entry that only fills state is differentiated if there is no other


def _spellings(symbol: n.Symbol, entry: n.Procedure) -> set[str]:
    name = entry.name if symbol is entry.result else symbol.name
    return {symbol.name, name, f"{symbol.owner if symbol.is_state else entry.name}.{name}"}


def _named(symbols: Iterable[n.Symbol], names: Iterable[str], entry: n.Procedure) -> list[n.Symbol]:
    wanted = {name.lower() for name in names}
    return [symbol for symbol in symbols if wanted & _spellings(symbol, entry)]


def _unknown(option: str, role: str, names: Iterable[str], known: list[tuple[n.Symbol, n.Procedure]]) -> list[Problem]:
    choices = ", ".join(dict.fromkeys(s.name if not s.is_state else f"{s.owner}.{s.name}" for s, _ in known))
    unknown = (name for name in names if not any(name.lower() in _spellings(symbol, entry) for symbol, entry in known))
    hint = f"Choose from: {choices or 'none'}."
    return [Problem(NOWHERE, f"{option} {name}: no entry has a real {role} of this name", hint) for name in unknown]


def reached(program: n.Program, heads: Iterable[Head]) -> list[str]:
    """The keys of the procedures that Tapenade may differentiate."""
    keys = [head.key for head in heads]
    for key in keys:
        keys += [other for other in callees(program.procedures[key].body) if other not in keys]
    return keys


def mention_state(program: n.Program, effects: Effects, differentiated: list[str]) -> n.Program:
    """Tapenade saves state, and looks up a head, in the caller's scope: so that must USE its callees' state."""
    procedures = dict(program.procedures)
    blocks = find_blocks([module for module in program.modules.values() if module.equivalences])
    for key in differentiated:
        procedure, effect = procedures[key], effects.procedure(procedures[key])
        wanted = [*(s for s in effect.reads if is_continuous(s.type)), *effect.writes]
        wanted += [other for block in blocks if not block.keys().isdisjoint(wanted) for other in block]
        named = walk.symbols(procedure.body)
        if state := [n.Var(s) for s in dict.fromkeys(wanted) if s.is_state and s not in named]:
            procedures[key] = replace(procedure, body=(Mention(tuple(state)), *procedure.body))
    return replace(program, procedures=procedures)
