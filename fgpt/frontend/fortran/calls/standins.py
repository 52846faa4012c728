"""What stands in for a call: --ignore, --stop and --replace, and wrappers for intrinsics passed as arguments."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.calls import ignored
from fgpt.frontend.fortran.names.scopes import Context, Declared, Entity, Missing, Resolver, Routine, suggestion
from fgpt.frontend.fortran.syntax import Argument
from fgpt.frontend.fortran.types import specifiers, values
from fgpt.frontend.fortran.types.values import Actuals
from fgpt.frontend.source.statement import Statement, Unit
from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.errors import NOWHERE, Problem, Refusal

_TWO_ARGUMENTS = {"atan2", "datan2", "mod", "amod", "dmod", "sign", "isign", "dsign", "dim", "idim", "ddim", "dprod"}
_ARGUMENT_TYPES = {
    **dict.fromkeys(("iabs", "idim", "isign", "mod"), n.Base.INTEGER),
    **dict.fromkeys(("aimag", "conjg", "cabs", "ccos", "cexp", "clog", "csin", "csqrt"), n.Base.COMPLEX),
}
# gfortran calls its own, unless the caller says EXTERNAL.
UNTRANSLATED = re.compile(
    r"command_argument_count|get_command(_argument)?|get_environment_variable|execute_command_line|random_init|"
    r"iargc|get(arg|env|cwd|pid|log)|system|chdir|hostnm|unlink|sleep|loc|[is]?rand|ran|[cdeil]?time|secnds|second|"
    r"[fi]date|this_image|num_images"
)


def options_hint(name: str, droppable: bool) -> str:
    if not droppable:
        return f"Call Python in its place with --replace {name}=package.module:function."
    return (
        f"Drop the call with --ignore {name}, make it an error with --stop {name}, "
        f"or call Python with --replace {name}=package.module:function."
    )


def can_drop(cx: Context, name: str) -> bool:
    """Whether this is a CALL of it, or a statement like `status = f(...)`. Elsewhere its value is needed."""
    here = (statement for statement in cx.scope.unit.words.get(name, ()) if statement.pos == cx.pos)
    whole = re.compile(rf"(?:call|=){re.escape(name)}(?:\(\))?$")
    return all(whole.search(syntax.outline(statement.text)) for statement in here)


def no_source(cx: Context, name: str, cause: Refusal | None = None) -> Refusal:
    because = ""
    if (prefix := intrinsics.libraries.PREFIX.match(name)) and not intrinsics.libraries.is_call(name):
        because = f", and is not among the calls of {'MPI' if prefix[1] == 'mpi' else 'netCDF'} that fgpt supplies"
    elif cause:
        because = f": {cause.problems[0].message}"
    elif cx.scope.missing_modules:
        places = (
            f"module {m}" if isinstance(m, str) else f"the file included at {m.pos}" for m in cx.scope.missing_modules
        )
        because = f" (it may be in {' or '.join(places)})"
    return cx.refuse(
        f"'{name}' has no source{because}", f"Add its file to the sources. {options_hint(name, can_drop(cx, name))}"
    )


def _matches(library: Resolver, patterns: Sequence[str], names: Sequence[str]) -> str:
    found = [pattern for pattern in patterns if any(fnmatchcase(name, pattern.lower()) for name in names)]
    library.matched.update(found)
    return found[0] if found else ""


def action(library: Resolver, *names: str) -> str:
    """ "stop", "ignore" or "", for a procedure that goes by these names."""
    stopped, skipped = (_matches(library, given, names) for given in (library.options.stop, library.options.ignore))
    return "stop" if stopped else "ignore" if skipped and not replaced(library, *names) else ""


def dropped(cx: Context, name: str) -> str:
    """As `action`, for a name in a scope, which USE may have renamed."""
    if not cx.library.options.stop and not cx.library.options.ignore:
        return ""
    names = [name]
    for entity in cx.scope.lookup(name):
        owner = getattr(entity, "scope", None)
        names += [entity.name, entity.key if isinstance(entity, Routine) else f"{owner and owner.owner}.{entity.name}"]
    if not cx.scope.lookup(name) and intrinsics.is_intrinsic(name) and not intrinsics.is_subroutine(name):
        return ""  # `--ignore 'log*'` does not mean LOG10
    return action(cx.library, *names)


def stand_in(cx: Context, name: str, what: str, given: Sequence[Argument]) -> n.Stmt:
    """The statement that takes the place of an ignored or stopping call."""
    cx.library.tied.add(cx.scope.procedure)
    if what == "ignore":
        ignored.note_call(cx, name, given)
        return n.Comment(f" call of {name} ignored")
    for argument in given:
        try:
            message = cx.lower(argument.node)
        except Refusal:
            continue
        if message.type.base is n.Base.CHARACTER and not message.rank:
            return n.Stop(message, error=True)
    return n.Stop(values.string(name), error=True)


def replaced(library: Resolver, *names: str) -> str:
    """The Python function that --replace gives for a procedure with these names, of which its key is the last."""
    generics = [library.replaced_generics[name] for name in names[-1:] if name in library.replaced_generics]
    given = _matches(library, list(library.options.replace), [*names, *generics])
    return library.options.replace[given] if given else ""


def made(cx: Context, procedure: n.Procedure) -> Routine:
    routine = Routine(procedure.key, procedure.name, Statement("", None, cx.pos), cx.library.root, form="made")
    routine.signature = procedure
    cx.library.made[procedure.key] = routine
    return routine


def replacement(cx: Context, name: str, entity: Entity | None, actuals: Actuals, function: bool) -> Routine | None:
    """A replaced procedure that has no interface takes one from its first call."""
    library = cx.library
    name = entity.name if isinstance(entity, Missing | Declared) else name
    if isinstance(entity, Routine) or isinstance(entity, Declared) and entity.has("argument", "pointer"):
        return None
    if not (python := replaced(library, name)) or name in library.replaced_generics.values():
        return None
    if name in library.made or library.external(name):
        return library.made.get(name)
    if any(keyword or value.type is n.PROCEDURE for keyword, value in actuals):
        raise cx.refuse(f"replacing '{name}' needs its interface", "Add its source, or an INTERFACE block.")

    def symbol(own: str, type: n.Type, rank: int, storage: n.Storage) -> n.Symbol:
        plain = n.Type(type.base, type.kind, None, type.derived, type.polymorphic)
        return n.Symbol(own, plain, (n.Dim(build.ONE),) * rank, storage, name, pos=cx.pos)

    args = tuple(symbol(f"a{i}", value.type, value.rank, n.Storage.DUMMY) for i, (_, value) in enumerate(actuals, 1))
    result = None
    if function:
        if isinstance(entity, Missing) or entity is None and cx.scope.missing_modules:
            raise cx.refuse(f"the type of '{name}' is unknown", "Add a module that declares its interface.")
        type = specifiers.declared_type(entity if isinstance(entity, Declared) else Declared(name, cx.scope, cx.pos))
        result = n.Symbol(name, type, owner=name, pos=cx.pos)
    return made(cx, n.Procedure(name, name, args, result, replacement=python, pos=cx.pos, end=cx.pos))


def wrapper(cx: Context, name: str) -> Routine:
    """A function that calls the intrinsic with this specific name."""
    key = f"intrinsic_{name}"
    if key in cx.library.made:
        return cx.library.made[key]
    if not intrinsics.is_intrinsic(name) or name in ("len", "index"):
        raise cx.unsupported(f"the intrinsic '{name}' as an argument")
    double = name == "idnint" or name.startswith("d") and name not in ("dim", "dprod")
    type = specifiers.checked_type(cx, _ARGUMENT_TYPES.get(name, n.Base.REAL), 8 if double else None)
    names = "xy" if name in _TWO_ARGUMENTS else "x"
    args = tuple(n.Symbol(own, type, (), n.Storage.DUMMY, key, intent="in", pos=cx.pos) for own in names)
    value = values.intrinsic(cx, name, [(None, n.Var(arg)) for arg in args])
    result = n.Symbol(key, value.type, owner=key, pos=cx.pos)
    body = (n.Assign(n.Var(result), value, pos=cx.pos),)
    return made(cx, n.Procedure(key, key, args, result, body=body, pure=True, pos=cx.pos, end=cx.pos))


def _words(unit: Unit) -> Iterator[str]:
    for statement in unit.statements:
        yield from syntax.words(statement.text)
    for inner in unit.contains:
        yield from (f"{unit.name}.{inner.name}", *_words(inner))
    yield unit.name


def unmatched(library: Resolver) -> list[Problem]:
    """Options that name nothing at all in the sources, reached or not."""
    options = library.options
    given = {"--ignore": options.ignore, "--stop": options.stop, "--replace": tuple(options.replace)}
    idle = [(flag, name) for flag, names in given.items() for name in names if name not in library.matched]
    idle = [(flag, name) for flag, name in idle if name not in library.replaced_generics.values()]
    known = sorted({word for unit in library.tree.units() for word in _words(unit)}) if idle else []
    return [
        Problem(
            NOWHERE, f"{flag} {name} matches nothing in the sources", suggestion(name.lower(), known) or "Remove it."
        )
        for flag, name in idle
        if not _matches(library, [name], known)
    ]
