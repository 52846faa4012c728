"""The procedures that a name on the command line stands for: one, or the specifics of a generic."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.declarations import records
from fgpt.frontend.fortran.names.scopes import Declared, Missing, Resolver, Routine, Scope, TypeDef, suggestion
from fgpt.frontend.source.statement import Unit
from fgpt.ir.errors import NOWHERE, Problem, Refusal, refuse

Choices = dict[str, list[str]]  # the keys of the procedures behind each full name


class Entries(NamedTuple):
    keys: list[str]
    generics: dict[str, tuple[str, ...]]  # as in `Program`
    problems: list[Problem]  # of the names that were not found


def resolve(library: Resolver, names: Sequence[str]) -> Entries:
    problems = [] if names else [Problem(NOWHERE, "no entry is given", "Name a procedure with --entry.")]
    keys: dict[str, None] = {}
    generics: dict[str, tuple[str, ...]] = {}
    for name in map(str.lower, names):
        try:
            found = _find(library, name)
        except Refusal as refusal:
            problems += refusal.problems
            continue
        keys |= dict.fromkeys(found)
        if [last_word(key) for key in found] != [last_word(name)]:
            generics[last_word(name)] = tuple(dict.fromkeys([*generics.get(last_word(name), ()), *found]))
    return Entries(list(keys), generics, problems)


def last_word(name: str) -> str:
    return name.replace("%", ".").rpartition(".")[2]


def _find(library: Resolver, name: str) -> list[str]:
    """External and module procedures go first, then generic names and bindings, then internal procedures."""
    tree, last = library.tree, last_word(name)
    units = [*tree.candidates(f"external {last}"), *tree.candidates(f"inner {last}")]
    plain = {key: [key] for unit in units if not unit.problem for key in unit.procedures() if last_word(key) == last}
    named = generic_names(library, name)
    found = _matching(name, plain)
    found = {full: named.get(full, keys) for full, keys in found.items()} or named  # a generic may be named for one
    found = found or _matching(name, {key: [key] for top in tree.naming(last) for key in _internal(top)})
    if name in found or len(found) == 1:
        return found.get(name) or next(iter(found.values()))
    if found:
        raise refuse(NOWHERE, f"the entry '{name}' is ambiguous", f"Choose one of {', '.join(found)}.")
    if broken := [unit.problem for unit in units if unit.problem] or tree.suspects(last):
        raise Refusal(broken)
    every = (key for unit in tree.units() for key in (*unit.procedures(), *_internal(unit)))
    known = dict.fromkeys(key if "." in name else last_word(key) for key in every)
    hint = suggestion(name, list(known)) or "`fgpt inspect` lists the procedures."
    raise refuse(NOWHERE, f"there is no procedure '{name}' in the sources", hint)


def _matching(name: str, choices: Choices) -> Choices:
    def fits(full: str) -> bool:
        return f".{full}".endswith((f".{name}", f"%{name}")) or name == f"{full.partition('.')[0]}.{last_word(full)}"

    return {full: keys for full, keys in choices.items() if keys and fits(full)}


def _internal(top: Unit) -> Iterator[str]:
    for key, host in top.procedures().items():
        yield from (f"{key}.{inner.name}" for inner in host.contains if last_word(key) == host.name)


def generic_names(library: Resolver, name: str) -> Choices:
    """The generic interfaces and type-bound procedures of modules that go by this name."""
    last, interfaces = last_word(name), Choices()
    bound: dict[TypeDef, list[str]] = {}
    for scope in _modules(library, last):
        if generic := scope.generics.get(last):
            interfaces[f"{scope.owner}.{last}"] = [_key(scope, specific) for specific in generic.specifics]
        for definition in _types(scope, last):
            if last in definition.generics or last in definition.methods:
                bound[definition] = _methods(library, definition, last)
    full = {f"{definition.scope.owner}.{definition.name}%{last}": definition for definition in bound}
    found = _matching(name, interfaces | {key: bound[definition] for key, definition in full.items()})
    covered = {full[key] for key in found if key in full}  # a type's procedures include those of its extensions
    return {k: keys for k, keys in found.items() if k not in full or covered.isdisjoint(full[k].lineage()[1:])}


def _modules(library: Resolver, name: str) -> list[Scope]:
    units = (unit for unit in library.tree.naming(name) if unit.kind == "module")
    found: list[Scope] = []
    for unit in units:
        with suppress(Refusal):
            found += filter(None, [library.module(unit.name)])
    return found


def _types(scope: Scope, word: str) -> Iterator[TypeDef]:
    """Those whose definitions have this word."""
    for definition in [entity for entity in scope.names.values() if isinstance(entity, TypeDef)]:
        if any(word in syntax.words(statement.text) for statement in (definition.header, *definition.statements)):
            with suppress(Refusal):
                records.resolve(definition)
                yield definition


def family(library: Resolver, declared: TypeDef) -> list[TypeDef]:
    """A type, and its extensions in the modules that can be read, each after its parent."""
    members = [declared]
    for member in members:
        scopes = _modules(library, member.name)
        members += [each for scope in scopes for each in _types(scope, member.name) if each.parent is member]
    return members


def _methods(library: Resolver, declared: TypeDef, name: str) -> list[str]:
    """Those that a call on the type can run, with those of extensions first."""
    keys = []
    for member in reversed(family(library, declared)):
        specifics = [specific for ancestor in member.lineage() for specific in ancestor.generics.get(name, ())]
        for specific in specifics or [name]:
            if method := member.methods.get(specific) or member is declared and records.method(member, specific):
                keys += [_key(method.scope, method.procedure)] * ("deferred" not in method.attributes)
    return list(dict.fromkeys(keys))


def _key(scope: Scope, name: str) -> str:
    found = scope.find(name)
    if isinstance(found, Missing):
        raise found.refusal
    return found.key if isinstance(found, Routine) else found.name if isinstance(found, Declared) else name
