"""Random programs as trees, so that a failing one can be cut down and stay valid."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    """A piece of Fortran. Any other of the same `sort` may stand in its place, and so may the text `least`."""

    sort: object
    least: str
    parts: tuple

    def __str__(self):
        return "".join(map(str, self.parts))


def fill(template, holes):
    """The parts of a template, with `holes[name]()` in place of each `{name}`."""
    return tuple(holes[part]() if k % 2 else part for k, part in enumerate(re.split(r"\{(\w+)\}", template)))


def _inner(node, path=()):
    for k, part in enumerate(node.parts):
        if isinstance(part, Node):
            yield (*path, k), part
            yield from _inner(part, (*path, k))


def _replaced(node, path, new):
    if not path:
        return new
    parts = list(node.parts)
    parts[path[0]] = _replaced(parts[path[0]], path[1:], new)
    return Node(node.sort, node.least, tuple(parts))


def shrink(tree, fails):
    """A smaller tree for which `fails` still holds."""
    done = 0
    while done < len(nodes := list(_inner(tree))):
        path, node = nodes[done]
        smaller = [node.least, *(part for _, part in _inner(node) if part.sort == node.sort)]
        trials = (_replaced(tree, path, new) for new in smaller[:4] if len(str(new)) < len(str(node)))
        found = next(filter(fails, trials), None)
        tree, done = found or tree, done + (found is None)
    return tree


def mentions(text, name):
    return re.search(rf"(?<![\w%.]){name}\b", text) is not None


def indented(text):
    lines, depth = [], 0
    for line in filter(None, map(str.strip, text.splitlines())):
        opens = r"(\w+: )?(do|select|block|associate|module|contains|else|case|subroutine|function)\b|type \w"
        depth -= bool(re.match(r"end|else|case|contains", line))
        lines.append("  " * depth + line)
        depth += bool(re.match(opens, line) or re.fullmatch(r"if .* then|where [^=]*", line))
    return "\n".join(lines) + "\n"
