"""Removes assignments whose values nothing uses."""

from dataclasses import replace

from fgpt.backends.arrays import nodes as a

Live = set[a.Variable]


def remove_dead_code(body: a.Suite, jax: bool) -> a.Suite:
    return _Sweep(jax).suite(body, set(), set())


def needs(body: a.Suite) -> Live:
    """The variables that it may read before it binds them."""
    needed: Live = set()
    for statement in reversed(body):
        if isinstance(statement, a.Bind):
            needed.difference_update(target.variable for target in statement.targets if isinstance(target, a.Ref))
        elif isinstance(statement, a.Def):
            needed.discard(statement.variable)
        needed.update(*(needs(suite) - _own(statement) for suite in a.suites(statement)))
        needed.update(*(node.uses for node in a.expressions(statement)))
    return needed


def _own(statement: a.Statement) -> Live:
    """A counter, or parameters."""
    return set(map(a.holder, a.targets(statement))) if a.suites(statement) else set()


class _Sweep:
    def __init__(self, jax: bool) -> None:
        self.jax = jax

    def suite(self, body: a.Suite, live: Live, on_break: Live) -> a.Suite:
        """Goes backwards, and leaves in `live` what the statements need."""
        out: list[a.Statement] = []
        for statement in reversed(body):
            if (kept := self._statement(statement, live, on_break)) is not None:
                out.append(kept)
                live.update(*(node.uses for node in a.expressions(kept)))
            elif out and isinstance(out[-1], a.Note) and out[-1].trailing:
                out.pop()
        return tuple(reversed(out))

    def _statement(self, statement: a.Statement, live: Live, on_break: Live) -> a.Statement | None:
        match statement:
            case a.Bind(targets, value):
                bound = [target.variable for target in targets if isinstance(target, a.Ref)]
                if bound and len(bound) == len(targets) and not value.acts and live.isdisjoint(bound):
                    return None
                live.difference_update(bound)
            case a.Store() if self.jax:
                (array,) = a.targets(statement)
                idle = not any(node.acts for node in a.expressions(statement))
                if idle and isinstance(array, a.Ref) and array.variable not in live:
                    return None
            case a.Jump("break"):
                live.clear()
                live |= on_break
            case a.If(test):
                other = set(live)
                yes, no = self.suite(statement.body, live, on_break), self.suite(statement.otherwise, other, on_break)
                live |= other
                return a.If(test, yes, no) if yes or no or test.acts else None
            case a.Loop(test, body, counter):
                inner = live | test.uses | (needs(body) - _own(statement))
                body = self.suite(body, inner, set(live))
                live |= inner - _own(statement)
                return replace(statement, body=body) if body or not counter or test.acts else None
            case a.Def(variable, _, body):
                inner = set()
                body = self.suite(body, inner, set())
                inner -= _own(statement)
                live.discard(variable)
                live |= inner
                # Python makes a name local if the body binds it anywhere, so its outer value must be handed in.
                return replace(statement, body=body, handed=tuple(x for x in _bound(body) if x in inner))
        return statement


def _bound(body: a.Suite) -> dict[a.Variable, None]:
    """Not those of the functions in it."""
    found: dict[a.Variable, None] = {}
    for statement in body:
        if not isinstance(statement, a.Def):
            found |= {target.variable: None for target in a.targets(statement) if isinstance(target, a.Ref)}
            for suite in a.suites(statement):
                found |= _bound(suite)
    return found
