"""Reads a specification part into a scope's tables. It only takes notes: nothing is resolved here."""

import re
import string
from collections.abc import Iterable, Iterator

from fgpt.frontend.fortran import syntax
from fgpt.frontend.fortran.names import supplied
from fgpt.frontend.fortran.names.scopes import Context, Declared, Generic, NamelistGroup, Routine, Scope, TypeDef, Use
from fgpt.frontend.fortran.syntax import Syntax, listed, name, rule
from fgpt.frontend.source.parse import construct_name, parse
from fgpt.frontend.source.statement import Statement
from fgpt.frontend.source.text import SPECIFICATION, is_assignment
from fgpt.ir.errors import Refusal

_TYPE_DEFINITION = re.compile(r"type(?:(?:,.*)?::)?([a-z][\w$]*)(\(\))?$")
_BODY = re.compile(r"(?:subroutine|function)\s*([a-z][\w$]*)\s*(?:\(|$|bind\b)")
_BODY_END = re.compile(r"end(?:(?:subroutine|function)[\w$]*)?$")
_PROCEDURE_LIST = re.compile(r"(?:module)?procedure(?:::)?([\w$,]+)$")
_FUNCTION_FORM = re.compile(r"\s*([a-z][\w$]*)\s*\([a-z\d_$,\s]*\)\s*=(?!>)", re.I)
_ATTRIBUTE_STATEMENTS = {
    f"{word.title()}_Stmt": word
    for word in ("allocatable", "pointer", "target", "optional", "external", "intrinsic", "value", "protected")
}
_NO_EFFECT = ("import", "volatile", "asynchronous", "bind(", "endenum", "contiguous")
_HELD_APART = ("data", "format(")


def read_unit(scope: Scope, statements: list[Statement]) -> None:
    """Read all of a procedure or module, and set its executable statements aside."""
    depth = 0
    for statement in statements[read(scope, statements, 0) :]:
        head = statement.text.lstrip()[:1].lower()
        if head in "dfn" or "block" in statement.text.lower():
            shape = syntax.outline(statement.text)
            if not is_assignment(shape) and not (":" in shape and not shape.endswith(":block")):
                depth += shape.rpartition(":")[2] == "block"
                depth -= shape.startswith("endblock")
                if shape.startswith("format(") or not depth and shape.startswith(("data", "namelist")):
                    _Reader(scope).statement(statement, shape, iter(()))
                    continue
        scope.executable.append(statement)


def read(scope: Scope, statements: list[Statement], start: int) -> int:
    """Read specification statements from `start` on, and return the index of the first other statement."""
    reader = _Reader(scope)
    rest = iter(enumerate(statements[start:], start))
    for index, statement in rest:
        end, shape = index, syntax.outline(statement.text)
        if statement.is_missing_file:
            scope.absent += filter(None, [statement.problem])
        elif is_assignment(shape):
            if not _statement_function(scope, statement):
                break
        elif construct_name(statement):
            break
        elif statement.problem:  # it might have declared anything
            scope.unreadable.append((None, Refusal([statement.problem])))
        elif shape.startswith("entry"):
            scope.executable.append(statement)
        elif SPECIFICATION.match(shape) or shape.startswith(_HELD_APART):
            reader.statement(statement, shape, (later for _, later in rest))
        else:
            break
    else:
        end = len(statements)
    while end > start and statements[end - 1].is_missing_file and scope.kind != "module":
        end -= 1  # after the last declaration, it may hold statements that run
    return end


def _statement_function(scope: Scope, statement: Statement) -> bool:
    """Declare `f(x) = ...` as a function, unless f is something that can be assigned to."""
    found = _FUNCTION_FORM.match(statement.text)
    if not found or scope.kind != "procedure" or re.search(r"[(,]\s*\d", found[0]):
        return False
    function = found[1].lower()
    try:
        entity = scope.find(function)
    except Refusal:
        return False
    if entity is None:
        if scope.missing_modules or (implicit := scope.implicit_rule(function)) and implicit[1] is None:
            return False
    elif not isinstance(entity, Declared) or entity.dims or entity.scope is not scope or entity.attributes:
        return False
    scope.names[function] = routine = Routine(f"{scope.owner}.{function}", function, statement, scope, form="statement")
    routine.scope = Scope(scope.library, "statement", routine.key, scope, routine)
    result = routine.scope.declare(function, statement.pos)
    if entity:
        result.type, result.length = entity.type, entity.length
    return True


def attributes(node: Syntax) -> tuple[dict[str, str], Syntax]:
    """The attributes in a list, each with its argument, and the DIMENSION among them."""
    found, dims = {}, None
    for item in listed(node):
        word, _, argument = name(item).replace(" ", "").partition("(")
        if word == "dimension":
            dims = item.items[1]
        else:
            found[word.partition("[")[0]] = argument.rstrip(")")
    return found, dims


def declared_names(node: Syntax) -> list[str]:
    return [name(item if rule(item) == "Name" else item.items[0]) for item in listed(node.items[2])]


def describe(entities: list[Declared], node: Syntax, statement: Statement) -> None:
    """Note what a type, component or procedure declaration says of each of its entities."""
    shared, dims = attributes(node.items[1])
    for entity, item in zip(entities, listed(node.items[2]), strict=True):
        if entity.type is not None:
            raise Context(entity.scope, statement.pos).refuse(f"'{entity.name}' is declared twice", "Remove one.")
        entity.pos = statement.pos
        entity.attributes.update(shared)
        entity.comment = statement.comment_on(entity.name)
        if rule(node).startswith("Proc"):
            entity.attributes["external"] = ""
            entity.init = None if rule(item) == "Name" else item.items[2]
            if rule(node.items[0]) != "Name":
                entity.type = node.items[0]
            else:
                entity.interface = name(node.items[0])
        else:
            _, own_dims, entity.length, init = item.items
            entity.type = node.items[0]
            entity.dims = own_dims or dims or entity.dims
            entity.init = init.items[1] if init else entity.init


def documentation(header: Statement, statements: list[Statement]) -> str:
    """The comments above and beside a header, and those just below it."""
    lines = [
        *header.before,
        *([header.comment] if header.comment else []),
        *(statements[0].before if statements else ()),
    ]
    return "\n".join(lines).strip("\n")


def _until(statements: Iterable[Statement], end: str, start: str = "") -> Iterator[Statement]:
    """The statements up to the one that begins with `end`, past nested blocks that begin with `start`."""
    depth = 0
    for statement in statements:
        shape = syntax.outline(statement.text)
        depth += bool(start) and shape.removeprefix("abstract").startswith(start)
        depth -= shape.startswith(end)
        if depth < 0:
            return
        yield statement


class _Reader:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.enumerator: Declared | None = None

    def statement(self, statement: Statement, shape: str, rest: Iterator[Statement]) -> None:
        scope = self.scope
        try:
            if shape.startswith("data"):
                for word in syntax.words(statement.text.lstrip()[4:]):
                    scope.data.setdefault(word, []).append(statement)
            elif shape.startswith("format("):
                scope.unit.formats[statement.label or 0] = statement
            elif shape.startswith(("interface", "abstractinterface")):
                self.interface(statement, iter(list(_until(rest, "endinterface", "interface"))))
            elif found := _TYPE_DEFINITION.match(shape):
                scope.names[found[1]] = TypeDef(found[1], scope, statement, list(_until(rest, "endtype")))
                self.access(found[1], shape.partition("::")[0].split(","))
            elif module := supplied.included(statement):
                scope.uses.append(Use(module, {}, False, "", statement.pos))
            elif shape.startswith("enum,"):
                self.enumerator = None
            elif not shape.startswith(_NO_EFFECT):
                self.simple(parse(statement, "spec"), statement)
        except Refusal as refusal:
            everything = shape.startswith(("use", "implicit"))
            scope.unreadable.append((None if everything else syntax.words(statement.text), refusal))

    def access(self, entity: str, given: Iterable[str]) -> None:
        for word in given:
            if word in ("public", "private"):
                self.scope.access[entity] = word == "public"

    def interface(self, header: Statement, statements: Iterator[Statement]) -> None:
        scope = self.scope
        spec = parse(header, "spec").items[0]
        specifics: list[str] = []
        for statement in statements:
            if found := _PROCEDURE_LIST.match(syntax.outline(statement.text)):
                specifics += found[1].split(",")
            elif found := _BODY.search(syntax.code(statement.text)):
                specifics.append(found[1])
                self.interface_body(found[1], statement, statements)
            else:
                raise Context(scope, statement.pos).refuse("this statement cannot stand in an interface block")
        if spec is not None and not isinstance(spec, str):
            generic = syntax.generic_name(spec)
            scope.generics.setdefault(generic, Generic(generic, scope)).specifics += specifics

    def interface_body(self, procedure: str, header: Statement, statements: Iterator[Statement]) -> None:
        scope = self.scope
        body: list[Statement] = []
        for statement in statements:
            shape = syntax.outline(statement.text)
            if _BODY_END.match(shape):
                break
            body.append(statement)
            if shape.startswith(("interface", "abstractinterface")):
                body += _until(statements, "endinterface", "interface")
                body.append(Statement("end interface", None, statement.pos, "", ()))
        separate = "module" in syntax.code(header.text).partition(procedure + "(")[0].split()[:-1]
        key = f"{scope.module}.{procedure}" if separate else procedure
        routine = Routine(key, procedure, header, scope, None, body, form="separate" if separate else "interface")
        known = scope.names.setdefault(procedure, routine)
        if separate:
            scope.interfaces[procedure] = routine
        elif isinstance(known, Declared):
            known.attributes["external"] = ""
            known.interface = routine

    def simple(self, node: Syntax, statement: Statement) -> None:
        scope, pos, items = self.scope, statement.pos, node.items
        match rule(node):
            case "Type_Declaration_Stmt" | "Procedure_Declaration_Stmt":
                entities = [scope.declare(entity, pos) for entity in declared_names(node)]
                describe(entities, node, statement)
                for entity in entities:
                    self.access(entity.name, entity.attributes)
            case "Use_Stmt":
                pairs = [item.items[1:] if rule(item) == "Rename" else (item, item) for item in listed(items[4])]
                names = {syntax.generic_name(local): syntax.generic_name(remote) for local, remote in pairs}
                scope.uses.append(Use(name(items[2]), names, "ONLY" in items[3].upper(), name(items[0]), pos))
            case "Implicit_Stmt":
                self.implicit(items[0])
            case "Access_Stmt":
                for spec in [syntax.generic_name(item) for item in listed(items[1])] or [""]:
                    self.access(spec, [items[0].lower()])
            case "Parameter_Stmt":
                for item in listed(items[1]):
                    self.mark(item.items[0], statement, "parameter").init = item.items[1]
            case "Enumerator_Def_Stmt":
                for item in listed(items[1]):
                    entity = self.mark(item if rule(item) == "Name" else item.items[0], statement, "parameter")
                    entity.attributes["enumerator"] = ""
                    entity.init = None if rule(item) == "Name" else item.items[2]
                    entity.after, self.enumerator = self.enumerator, entity
            case "Dimension_Stmt":
                for target, dims in items[0]:
                    scope.declare(name(target), pos).dims = dims
            case "Intent_Stmt":
                for item in listed(items[1]):
                    self.mark(item, statement, "intent", name(items[0]).replace(" ", ""))
            case "Save_Stmt":
                scope.save_all |= items[1] is None
                for item in listed(items[1]):
                    if rule(item) == "Name":
                        self.mark(item, statement, "save")
            case "Common_Stmt":
                for label, members in items[0]:
                    block = name(label) if label else ""
                    for item in listed(members):
                        scope.commons.setdefault(block, []).append(self.mark(item, statement, "common", block).name)
            case "Equivalence_Stmt":
                for group in listed(items[1]):
                    scope.equivalences.append((pos, [group.items[0], *listed(group.items[1])]))
            case "Namelist_Stmt":
                for label, members in items:
                    known = scope.names.setdefault(name(label), NamelistGroup(name(label), scope))
                    if not isinstance(known, NamelistGroup):
                        raise Context(scope, pos).refuse(f"'{name(label)}' is declared twice")
                    known.members += map(name, listed(members))
            case "Cray_Pointer_Stmt":
                for pair in listed(items[1]):
                    for item in pair.items:
                        self.mark(item, statement, "cray")
            case kind if kind in _ATTRIBUTE_STATEMENTS:
                for item in listed(items[-1]):
                    self.mark(item, statement, _ATTRIBUTE_STATEMENTS[kind])
            case _:
                raise Context(scope, pos).unsupported("this declaration")

    def mark(self, item: Syntax, statement: Statement, attribute: str, argument: str = "") -> Declared:
        """Give an attribute to `name` or `name(dimensions)`."""
        target, dims = (item, None) if rule(item) == "Name" else item.items[:2]
        entity = self.scope.declare(name(target), statement.pos)
        entity.attributes[attribute] = argument
        entity.dims = dims or entity.dims
        entity.comment = entity.comment or statement.comment_on(entity.name)
        return entity

    def implicit(self, specs: Syntax) -> None:
        if isinstance(specs, str):
            self.scope.implicit = dict.fromkeys(string.ascii_lowercase)
            return
        for spec in listed(specs):
            for letters in listed(spec.items[1]):
                first, last = letters.items[0].lower(), (letters.items[1] or letters.items[0]).lower()
                self.scope.implicit.update({chr(c): spec.items[0] for c in range(ord(first), ord(last) + 1)})
