"""MPI may use a buffer at any time between MPI_IRECV or MPI_ISEND and the wait for it.

So all that lies between them is one piece of host code, with the transfers before and after it.
"""

from dataclasses import replace

from fgpt.backends.fortran.offload.touches import Touches
from fgpt.ir import nodes as n
from fgpt.ir.errors import refuse
from fgpt.ir.intrinsics import TABLE
from fgpt.ir.walk import find, map_bodies

REASON = "MPI messages are under way"
_POSTS, _WAITS = ("mpi_irecv", "mpi_isend", "mpi_issend", "mpi_irsend"), ("mpi_wait", "mpi_waitall")
_HINT = "Take the routines that it calls as entries, and leave this one in the model."


@n.node
class Exchange(n.Block):
    pass


def _calls(tree: n.Stmt | n.Body, names: tuple[str, ...]) -> list[n.IntrinsicCall]:
    return [call for call in find(tree, n.IntrinsicCall) if TABLE[call.name].python in names]


def with_exchanges(procedure: n.Procedure, touches: Touches) -> n.Procedure:
    def grouped(body: n.Body) -> n.Body:
        first = next((i for i, stmt in enumerate(body) if _calls(stmt, _POSTS)), None)
        if first is None:
            return body
        last = next((i for i in range(first, len(body)) if _is_complete(body[first : i + 1], body[i + 1 :])), None)
        pos = _calls(body[first], _POSTS)[0].pos
        if last is None:
            raise refuse(pos, "the GPU targets need the wait for this message in the same procedure", _HINT)
        if last == first and not isinstance(body[first], n.If | n.Select):  # such as a loop over time
            return *body[:first], map_bodies(body[first], grouped), *grouped(body[last + 1 :])
        if touches.of(span := body[first : last + 1]).launches:
            raise refuse(pos, "a routine with kernels is called while this message is under way", _HINT)
        return *body[:first], Exchange(span, pos=pos), *grouped(body[last + 1 :])

    return replace(procedure, body=grouped(procedure.body)) if _calls(procedure.body, _POSTS) else procedure


def _is_complete(span: n.Body, rest: n.Body) -> bool:
    """Whether it ends in a wait, and no later one can be for its messages."""
    waits, later = _calls(span, _WAITS), _calls(rest, _POSTS + _WAITS)
    if not _calls(span[-1], _WAITS) or (later and TABLE[later[0].name].python in _WAITS):
        return False
    return not later or TABLE[waits[-1].name].python == "mpi_waitall" or len(waits) >= len(_calls(span, _POSTS))
