"""Removes the masks and results that a person would not name."""

from collections import Counter
from collections.abc import Iterable, Set

from fgpt.backends.arrays import make
from fgpt.backends.arrays import nodes as a

_SHORT = 3  # the depth of a value that reads well in place of its name
_COUNTLESS = 10**6


def inline_temporaries(body: a.Suite, jax: bool) -> a.Suite:
    binds: Counter[a.Variable] = Counter()
    for statement in a.statements(body):
        for target in a.targets(statement):
            binds[a.holder(target)] += 1 if isinstance(statement, a.Bind) else 2
    once = {variable for variable, count in binds.items() if count == 1 and variable.kind == "temporary"}
    return _inline(body, _reads(body, once)) if once else body


def _reads(body: Iterable[a.Statement], variables: Set[a.Variable]) -> Counter[a.Variable]:
    found: Counter[a.Variable] = Counter()
    readers = a.statements(each for each in body if not variables.isdisjoint(each.reads))
    stack = [node for statement in readers for node in a.expressions(statement)]
    while stack:
        if not variables.isdisjoint((node := stack.pop()).uses):
            if isinstance(node, a.Ref):
                found[node.variable] += 1
            elif isinstance(node, a.Spliced):  # its counter may hide a variable, so nothing is put into it
                found.update(dict.fromkeys(node.uses & variables, _COUNTLESS))
            else:
                stack += node.operands
    return found


def _inline(body: a.Suite, reads: Counter[a.Variable]) -> a.Suite:
    rest, out = list(reversed(body)), []
    while rest:
        statement = rest.pop()
        if isinstance(statement, a.Bind) and statement.value.acts:
            statement = _take_results(statement, rest, reads)
        match statement:
            case a.Bind((a.Ref(variable),), value, False) if 0 < reads[variable] < _COUNTLESS and not value.acts:
                if variable not in value.uses and _substitute(variable, value, rest, reads):
                    continue
        out.append(a.map_suites(statement, lambda suite: _inline(suite, reads)))
    return tuple(out)


def _take_results(call: a.Bind, rest: list[a.Statement], reads: Counter[a.Variable]) -> a.Bind:
    """A result goes straight to the variable that it would be copied to."""
    targets = list(call.targets)
    while rest and isinstance(copy := rest[-1], a.Bind) and isinstance(value := make.unrenamed(copy.value), a.Ref):
        places = [k for k, x in enumerate(targets) if isinstance(x, a.Ref) and x.variable is value.variable]
        if not places or reads[value.variable] != 1 or len(copy.targets) != 1 or copy.unpack:
            break
        (target,) = copy.targets
        if isinstance(target, a.Subscript) or any(_path(target) == _path(other) for other in targets):
            break
        targets[places[0]] = target
        rest.pop()
    renamed = len(targets) == 1 and not call.unpack and targets[0] is not call.targets[0]
    return a.Bind(tuple(targets), make.like(call.value, targets[0]) if renamed else call.value, call.unpack)


def _path(target: a.Expr) -> object:
    return (_path(target.operands[0]), target.name) if isinstance(target, a.Member) else a.holder(target)


def _substitute(variable: a.Variable, value: a.Expr, rest: list[a.Statement], reads: Counter[a.Variable]) -> bool:
    """Put the value into the statements that follow, which stand in reverse, if those are all that read it."""
    source = value.operands[0] if isinstance(value, a.Elementwise) and value.op == "not" else value
    cheap = isinstance(make.unrenamed(source), a.Ref) and (source is value or reads[variable] <= 2)
    left, place = reads[variable], len(rest)
    while left and place:
        statement = rest[place := place - 1]
        if isinstance(statement, a.Note):
            if statement.trailing and place == len(rest) - 1:
                return False
            continue
        found = _reads([statement], {variable})[variable]
        left -= found
        if not cheap:
            copied = isinstance(statement, a.Bind) and isinstance(make.unrenamed(statement.value), a.Ref)
            first = not isinstance(statement, a.Loop) and any(variable in x.uses for x in a.expressions(statement))
            if left or found > 1 or not first or not (copied or value.depth <= _SHORT):
                return False
        elif (left or a.suites(statement)) and not value.uses.isdisjoint(statement.changes):
            return False
    if left:
        return False

    def visit(node: a.Expr) -> a.Expr:
        if variable not in node.uses:
            return node
        if isinstance(node, a.Ref):
            return value
        new = a.with_operands(node, map(visit, node.operands))
        plainer = make.negation(new.operands[0]) if isinstance(new, a.Elementwise) and new.op == "not" else new
        return new if plainer.view and not plainer.view.temporary else plainer  # `~~a` is a copy, and `a` may change

    def everywhere(body: Iterable[a.Statement]) -> a.Suite:
        return tuple(a.map_suites(a.map_expressions(x, visit), everywhere) if variable in x.reads else x for x in body)

    rest[place:] = everywhere(rest[place:])
    return True
