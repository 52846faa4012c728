"""Messages from the only rank to itself, as a periodic halo needs them.

Each send and receive of a procedure has a flag while it waits. The later of a pair moves the data. A message that
finds no partner in its procedure is an error when it is reached: most such code is for other ranks, and never runs.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from fgpt.ir import build, constants, walk
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import TABLE, libraries
from fgpt.ir.intrinsics.mpi import VALUES
from fgpt.ir.intrinsics.signatures import Bound
from fgpt.ir.passes.libraries.buffers import Buffer, Writer, choose, compare, every, item, number, some

SENDS = ("mpi_send", "mpi_ssend", "mpi_bsend", "mpi_rsend", "mpi_isend", "mpi_issend", "mpi_irsend")
RECEIVES = ("mpi_recv", "mpi_irecv")
_NOBODY, _ANY_SOURCE, _ANY_TAG = (VALUES[f"mpi_{name}"] for name in ("proc_null", "any_source", "any_tag"))
_NO_REQUEST = VALUES["mpi_request_null"]
# The request of a receive is its tag, or one of these.
_OF_SEND, _FROM_NOBODY = -2, -3
_MOST_TRIPS = 32
_ALONE = "this MPI message to rank 0 has no partner in its procedure; --replace the exchange"
_AGAIN = "this MPI call runs again while a message waits; --replace the exchange"


def _name(stmt: n.Stmt) -> str:
    return TABLE[stmt.name].python if isinstance(stmt, n.IntrinsicCall) else ""


def _has(body: n.Body, names: Collection[str]) -> bool:
    return any(_name(call) in names for call in walk.find(body, n.IntrinsicCall))


def unrolled(body: n.Body) -> n.Body:
    """A short loop over neighbours becomes a statement for each."""

    def change(loop: n.Stmt) -> n.Body:
        if not isinstance(loop, n.Do) or not _has(loop.body, SENDS + RECEIVES):
            return (loop,)
        start, stop, step = (constants.integer(each) for each in (loop.start, loop.stop, loop.step))
        named = walk.holds(loop.body, n.Exit, n.Cycle, n.Block)
        if start is None or stop is None or not step or named or _has(loop.body, ("mpi_wait", "mpi_waitall")):
            return (loop,)
        trips = range(start, stop + (1 if step > 0 else -1), step)
        if len(trips) > _MOST_TRIPS:
            return (loop,)
        values = [build.integer(value, loop.var.type) for value in (*trips, start + len(trips) * step)]
        inner = walk.map_statements(loop.body, lambda s: replace(s, name="") if isinstance(s, n.Do | n.While) else s)
        copies = (walk.substitute(stmt, {loop.var.symbol: value}) for value in values[:-1] for stmt in inner)
        return *copies, n.Assign(loop.var, values[-1], pos=loop.pos)

    return walk.map_statements(body, change, n.IntrinsicCall)


@dataclass(frozen=True)
class _Post:
    """A send or receive, with its arguments as they were then."""

    sends: bool
    waiting: n.Var
    buffer: Buffer
    tag: n.Expr
    comm: n.Expr
    request: n.Expr | None


class Exchange:
    """The messages of one procedure, whose calls come in the order of the text. It may change `changing`."""

    def __init__(self, scope: build.Scope, body: n.Body, changing: Collection[n.Symbol]) -> None:
        self.changing = changing
        calls = [call for call in walk.find(body, n.IntrinsicCall) if _name(call) in SENDS + RECEIVES]
        self.flags = [scope.variable("unsent" if _name(call) in SENDS else "awaited", n.LOGICAL) for call in calls]
        self.places = [call.pos for call in calls]
        self.repeats = any(_has((loop,), SENDS + RECEIVES) for loop in walk.find(body, n.Do, n.While))
        self.posts: list[_Post] = []

    def around(self, body: n.Body) -> n.Body:
        """No message is under way before the procedure, or after it."""
        pairs = list(zip(self.flags, self.places, strict=True))
        checks = tuple(n.Check(flag, _ALONE, pos=pos) for flag, pos in pairs)
        body = walk.map_statements(body, lambda s: (*checks, s) if isinstance(s, n.Return) else s, n.Return)
        return *(n.Assign(flag, build.FALSE, pos=pos) for flag, pos in pairs), *body, *checks

    def post(self, w: Writer, name: str, a: Bound) -> None:
        sends, flag = name in SENDS, self.flags[len(self.posts)]
        w.fail_if(some(*self.flags[len(self.posts) :]) if self.repeats else build.FALSE, _AGAIN)
        w.set(flag, active := _is_self(w, a["dest" if sends else "source"], sends))
        buffer = Buffer(a["buf"], a["count"], a["datatype"])
        post = _Post(sends, flag, buffer, a["tag"], a["comm"], a.get("request"))
        if post.request:
            w.set(post.request, _OF_SEND if sends else choose(active, number(post.tag), _FROM_NOBODY))
        if "status" in a:
            _status(w, a["status"], _NOBODY, _ANY_TAG, 0)
        for other in (other for other in self.posts if other.sends != sends and other.comm == post.comm):
            _deliver(w, *((post, other) if sends else (other, post)), a.get("status"))
        if name == "mpi_recv":
            w.fail_if(flag, _ALONE)
        self.posts.append(self._kept(w, post))

    def _kept(self, w: Writer, post: _Post) -> _Post:
        def value(expr: Any) -> Any:
            if isinstance(expr, n.Range):
                return walk.map_children(expr, value)
            steady = not any(symbol in self.changing for symbol in walk.symbols(expr))
            return expr if steady else w.scope.hold("posted", expr, w.out, w.pos)

        def place(expr: n.Expr) -> n.Expr:
            if isinstance(expr, n.Index):
                return n.Index(place(expr.base), tuple(map(value, expr.subscripts)))
            if isinstance(expr, n.Component):
                return n.Component(place(expr.base), expr.field)
            return expr if isinstance(expr, n.Var) else value(expr)

        if not post.sends and not post.request:
            return post
        data = post.buffer.data
        if post.request:
            data = place(data)
        elif self.flags[len(self.posts) + 1 :]:  # the program may change the buffer once a blocking send returns
            data = _copied(w, post)
        buffer = Buffer(data, value(post.buffer.count), value(number(post.buffer.datatype)))
        return replace(post, buffer=buffer, tag=value(post.tag), request=post.request and place(post.request))

    def swap(self, w: Writer, a: Bound) -> None:
        """MPI_SENDRECV and MPI_SENDRECV_REPLACE."""
        sends, receives = _is_self(w, a["dest"], True), _is_self(w, a["source"], False)
        unequal = build.FALSE if sends == receives else n.Binary("neqv", sends, receives)
        unmatched = every(sends, some(build.negate(_fits(a["sendtag"], a["recvtag"])), *self.flags))
        w.fail_if(some(unequal, unmatched), _ALONE)
        if "buf" in a:
            source = Buffer(a["buf"], a["count"], a["datatype"])
        else:
            source = Buffer(a["sendbuf"], a["sendcount"], a["sendtype"])
            with w.when(sends):
                w.move(source, Buffer(a["recvbuf"], a["recvcount"], a["recvtype"]))
        tag, size = choose(sends, number(a["sendtag"]), _ANY_TAG), choose(sends, _bytes(source), 0)
        _status(w, a["status"], choose(sends, 0, _NOBODY), tag, size)


def _copied(w: Writer, post: _Post) -> n.Expr:
    data = post.buffer.data
    if data.rank or not isinstance(data, n.Index):
        return w.scope.hold("message", data, w.out, w.pos)
    return _rest(w, data)


def _rest(w: Writer, element: n.Index) -> n.Expr:
    """The same element of a copy of its array."""
    copy = w.scope.hold("message", element.base, w.out, w.pos)
    places = (build.subtract(s, build.lower(element.base, axis)) for axis, s in enumerate(element.subscripts))  # type: ignore[arg-type]
    held = [w.scope.hold("posted", place, w.out, w.pos) for place in places]
    return n.Index(copy, tuple(build.add(build.lower(copy, axis), place) for axis, place in enumerate(held)))


def _is_self(w: Writer, rank: n.Expr, sends: bool) -> n.Expr:
    w.fail_if(some(compare(">", rank, 0), compare("<", rank, _NOBODY if sends else _ANY_SOURCE)), "MPI has only rank 0")
    return compare("/=", rank, _NOBODY)


def _fits(sent: n.Expr, wanted: n.Expr) -> n.Expr:
    return some(compare("==", wanted, sent), compare("==", wanted, _ANY_TAG))


def _bytes(buffer: Buffer) -> n.Expr:
    return build.convert(build.multiply(buffer.count, buffer.item_bytes), n.INTEGER)


def _deliver(w: Writer, send: _Post, receive: _Post, status: n.Expr | None) -> None:
    test = every(send.waiting, receive.waiting, _fits(send.tag, receive.tag))
    if test == build.FALSE:
        return
    if send.buffer.data.type != receive.buffer.data.type:
        return w.fail_if(test, "MPI moves a buffer into one of another type or kind")
    with w.when(test):
        w.move(send.buffer, receive.buffer)
        w.set(send.waiting, build.FALSE)
        w.set(receive.waiting, build.FALSE)
        if status:
            _status(w, status, 0, number(send.tag), _bytes(send.buffer))
        elif receive.request:
            with w.when(compare("==", receive.tag, _ANY_TAG)):
                w.set(receive.request, send.tag)


# ---------------------------------------------------------------- statuses


def status_field(status: n.Expr, name: str, column: n.Expr | int = 0) -> n.Expr:
    """`name` is "mpi_source", "mpi_tag" or "count_lo", which holds the size of the message, or -1."""
    if type := status.type.derived:
        return n.Component(item(status, column), next(field for field in type.fields if field.name == name))
    place = build.integer(VALUES.get(name, 1) - 1)
    if len(walk.as_section(status).subscripts) > 1:
        return item(status, place, column)
    return item(status, build.add(place, build.multiply(build.integer(VALUES["mpi_status_size"]), column)))


def _status(w: Writer, status: n.Expr, *values: n.Expr | int, column: n.Expr | int = 0) -> None:
    """A scalar is too small for a status, and nothing can read it as one."""
    if not libraries.is_mark(status) and (status.rank or status.type.derived or isinstance(status, n.Index)):
        for name, value in zip(("mpi_source", "mpi_tag", "count_lo"), values, strict=True):
            w.set(status_field(status, name, column), value)


def wait(w: Writer, request: n.Expr, status: n.Expr, column: n.Expr | int = 0) -> None:
    """The data has moved already."""
    code = number(request)
    done, empty = compare("==", code, _NO_REQUEST), compare("==", code, _FROM_NOBODY)
    source, tag = choose(done, _ANY_SOURCE, choose(empty, _NOBODY, 0)), choose(some(done, empty), _ANY_TAG, code)
    with w.when(compare("/=", code, _OF_SEND)):
        _status(w, status, source, tag, choose(some(done, empty), 0, -1), column=column)
    w.set(request, _NO_REQUEST)
