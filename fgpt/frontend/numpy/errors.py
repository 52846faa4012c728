"""Why the reading of a statement ends early."""

SUBSET = "docs/rewrite.md lists what can be translated."
VAGUE = "the rank of this array depends on the path taken", "Give it its full shape from the start."
STATE_HINT = "A variable that changes belongs to the model: declare it in model.py, and use it as m.group.name."


class Unsupported(Exception):
    """The statement being read cannot be translated."""

    def __init__(self, message: str, hint: str = SUBSET) -> None:
        super().__init__(message)
        self.hint = hint


class Fails(Unsupported):
    """Python would raise an error here. That is refused only if every call gets here."""


class Ended(Exception):
    """The path being followed goes no further: it has jumped, returned or raised."""
