"""Arguments that a library takes by their address: a scalar, an array, or an element and all that follows it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from fgpt.ir import build, constants, intrinsics, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import difference
from fgpt.ir.errors import Position, Refusal, refuse
from fgpt.ir.intrinsics import mpi

_TEXT = n.Base.CHARACTER
_DATATYPES = {value: name for name, value in mpi.HANDLES["mpi_datatype"].items()}


def number(handle: n.Expr) -> n.Expr:
    """The integer in a handle of any of MPI's interfaces."""
    if not (type := handle.type.derived):
        return build.convert(handle, n.INTEGER)
    while isinstance(handle, n.Var) and handle.symbol.storage is n.Storage.PARAMETER and handle.symbol.init:
        handle = handle.symbol.init
    return handle.values[0] or handle if isinstance(handle, n.Structure) else n.Component(handle, type.fields[0])


def compare(op: str, left: n.Expr, right: n.Expr | int) -> n.Expr:
    """Of integers, settled here if they are constants or the same."""
    test = build.binary(op, left, right)
    if isinstance(right, n.Expr) and difference(left, right) == 0:
        return n.Literal(op in ("==", "<=", ">="), n.LOGICAL)
    return constants.fold(test) or test


def every(*tests: n.Expr) -> n.Expr:
    return build.FALSE if build.FALSE in tests else build.connect("and", tests)


def some(*tests: n.Expr) -> n.Expr:
    return build.TRUE if build.TRUE in tests else build.connect("or", tests)


def choose(test: n.Expr, yes: n.Expr | int, no: n.Expr | int) -> n.Expr:
    yes, no = (build.integer(each) if isinstance(each, int) else each for each in (yes, no))
    return yes if test == build.TRUE else no if test == build.FALSE else intrinsics.make("merge", yes, no, test)


def item(array: n.Expr, *skips: n.Expr | int) -> n.Expr:
    """The element that is so many places after the first, along the first axis and the second."""
    if not array.rank and not isinstance(array, n.Index):
        return array
    if not isinstance(array, n.Var | n.Index | n.Component) or walk.root(array) is None:
        return n.Index(array, (build.add(build.ONE, skips[0] if skips else 0), *[build.ONE] * (array.rank - 1)))
    section, first = walk.as_section(array), build.first_element(array)
    axes = [axis for axis, part in enumerate(section.subscripts) if isinstance(part, n.Range) or not array.rank]
    subscripts = list(first.subscripts)
    for axis, skip in zip(axes, skips, strict=False):
        start, step = subscripts[axis], getattr(section.subscripts[axis], "step", None) or build.ONE
        assert isinstance(start, n.Expr)
        subscripts[axis] = build.add(start, build.multiply(step, skip))
    return n.Index(first.base, tuple(subscripts))


@dataclass(frozen=True)
class Buffer:
    """`count` items of a datatype, after `skip` of them."""

    data: n.Expr
    count: n.Expr
    datatype: n.Expr
    skip: n.Expr = build.ZERO

    @property
    def item_bytes(self) -> n.Expr:
        return datatype_size(self.datatype)


def datatype_size(datatype: n.Expr) -> n.Expr:
    size = intrinsics.make("ibits", number(datatype), build.integer(8), build.integer(8))
    return constants.fold(size) or size


class Writer:
    """Collects the statements that take the place of one call. `helpers` are the procedures that they call.

    A call that stands under a condition may be for other ranks, so its faults count only when it is reached.
    """

    def __init__(self, scope: build.Scope, helpers: dict[str, n.Procedure], pos: Position, certain: bool) -> None:
        self.scope, self.helpers, self.pos, self.certain = scope, helpers, pos, certain
        self.out: list[n.Stmt] = []

    def set(self, target: n.Expr, value: n.Expr | int) -> None:
        """`target` may be a handle."""
        target = number(target) if target.type.derived else target
        value = build.integer(value) if isinstance(value, int) else value
        self.out.append(n.Assign(target, build.convert(value, target.type), pos=self.pos))

    def fail_if(self, test: n.Expr, message: str) -> None:
        self.out += [n.Check(test, message, pos=self.pos)] * (test != build.FALSE)

    @contextmanager
    def when(self, test: n.Expr) -> Iterator[None]:
        outer, self.out = self.out, []
        yield
        body, self.out = self.out, outer
        if body and test != build.FALSE:
            outer += body if test == build.TRUE else [n.If(test, tuple(body), pos=self.pos)]

    @contextmanager
    def counting(self, count: n.Expr) -> Iterator[n.Var]:
        """A loop that counts from 0."""
        outer, self.out, counter = self.out, [], self.scope.variable("i", n.INTEGER)
        yield counter
        body, self.out = self.out, outer
        outer += build.nest([(counter, build.ZERO, build.subtract(count, 1), build.ONE)], body, self.pos)

    def helper(self, name: str, args: list[n.Symbol], body: n.Stmt) -> n.ProcedureRef:
        """A procedure whose arrays have explicit shape or assumed size, so that it sees its arguments as MPI would."""
        if name not in self.helpers:
            for symbol in args:
                symbol.storage, symbol.owner, symbol.pos = n.Storage.DUMMY, name, self.pos
            self.helpers[name] = n.Procedure(name, name, tuple(args), body=(body,), pos=self.pos, end=self.pos)
        return n.ProcedureRef(name)

    # ------------------------------------------------------------ moving data

    def move(self, source: Buffer, target: Buffer) -> None:
        try:
            self._move(source, target)
        except Refusal as refusal:
            if self.certain:
                raise
            self.fail_if(build.TRUE, refusal.problems[0].message)

    def _move(self, source: Buffer, target: Buffer) -> None:
        if not (symbol := walk.root(target.data)) or symbol.storage is n.Storage.PARAMETER:
            raise refuse(self.pos, "the buffer that receives must be a variable", "Correct the call.")
        if source.data.type != target.data.type or source.data.type.derived:
            what = "records" if source.data.type.derived else "a buffer into one of another type or kind"
            raise refuse(self.pos, f"MPI cannot move {what} here", "Use buffers of one intrinsic type, or --replace.")
        texts = [buffer.data for buffer in (source, target) if buffer.data.type.base is _TEXT]
        letters = bool(texts) and all(isinstance(text, n.Var | n.Component) and not text.rank for text in texts)
        if texts and not letters:
            self.fail_if(compare("/=", *map(_length, texts)), "MPI moves strings into strings of another length")
        (count, first), (room, skip) = (self.measure(buffer, letters) for buffer in (source, target))
        self.fail_if(compare(">", count, room), "the message is longer than the buffer that receives it")
        if not letters:
            return self.copy(source.data, first, count, target.data, skip)
        ends = [(build.add(start, 1), build.add(start, count)) for start in (skip, first)]
        return self.set(n.Substring(target.data, *ends[0]), n.Substring(source.data, *ends[1]))

    def measure(self, buffer: Buffer, letters: bool = False) -> tuple[n.Expr, n.Expr]:
        """Its count and skip in elements, or in letters."""
        type, size = buffer.data.type, buffer.item_bytes
        width = type.kind * (2 if type.base is n.Base.COMPLEX else 1)
        count, skip = (build.convert(each, n.INTEGER) for each in (buffer.count, buffer.skip))
        name, known = _DATATYPES.get(constants.integer(number(buffer.datatype)) or 0, ""), constants.integer(size)
        parts: n.Expr = _length(buffer.data) if type.base is _TEXT and not letters else build.ONE
        if known is None:
            self.fail_if(compare("/=", size, width), "this MPI datatype has another size than the buffer's elements")
        elif known == 2 * width and ("_2" in name or "complex" in name):
            return build.multiply(count, 2), build.multiply(skip, 2)
        elif known < width and (name in ("mpi_byte", "mpi_packed") or (type.base is n.Base.COMPLEX and name)):
            parts = build.integer(width // max(known, 1))
        elif known != width:
            message = f"{name.upper() or 'this datatype'} has {known} bytes, and the buffer's elements have {width}"
            raise refuse(self.pos, message, "Pass the datatype of the buffer's kind, or check --default-real.")
        if parts == build.ONE:
            return count, skip
        for each in (count, skip):
            self.fail_if(compare("/=", intrinsics.make("mod", each, parts), 0), "MPI moves a part of an element")
        count, skip = (build.binary("/", each, parts) for each in (count, skip))
        return constants.fold(count) or count, constants.fold(skip) or skip

    def copy(self, source: n.Expr, first: n.Expr, count: n.Expr, target: n.Expr, skip: n.Expr) -> None:
        """`count` elements, after `first` of the source and `skip` of the target."""
        lone = any(not each.rank and not isinstance(each, n.Index) for each in (source, target))
        runs = _run(source, first, count), _run(target, skip, count)
        if first == skip == build.ZERO and _is_all(count, source, target):
            self.set(target, source)
        elif lone or (constants.integer(count) == 1 and first == skip == build.ZERO):
            outside = [compare("/=", at, 0) for each, at in ((source, first), (target, skip)) if each.rank != 1]
            self.fail_if(some(compare(">", count, 1), *outside), "MPI reaches outside this buffer")
            with self.when(compare(">", count, 0)):
                self.set(item(target, skip), item(source, first))
        elif runs[0] and runs[1]:
            self.set(runs[1], runs[0])
        else:
            sizes = (build.convert(each, n.INTEGER) for each in (first, count, skip))
            self.out.append(n.Call(self._copier(target.type), (*sizes, source, target), pos=self.pos))

    def _copier(self, type: n.Type) -> n.ProcedureRef:
        first, count, skip = (n.Var(n.Symbol(name, n.INTEGER, intent="in")) for name in ("first", "count", "skip"))
        plain = replace(type, length=None)
        source = n.Var(n.Symbol("source", plain, build.dims_of([build.add(first, count)]), intent="in"))
        target = n.Var(n.Symbol("target", plain, build.dims_of([build.add(skip, count)])))
        runs = _run(target, skip, count), _run(source, first, count)
        assert runs[0] and runs[1]
        args = [each.symbol for each in (first, count, skip, source, target)]
        return self.helper(f"mpi_move_{type.base.value}{type.kind}", args, n.Assign(runs[0], runs[1], pos=self.pos))


def _length(text: n.Expr) -> n.Expr:
    length = intrinsics.make("len", text)
    return constants.fold(length) or length


def _is_all(count: n.Expr, source: n.Expr, target: n.Expr) -> bool:
    """Whether it is the size of two arrays of one shape."""
    if not source.rank or source.rank != target.rank:
        return False
    if any(difference(a, b) != 0 for a, b in zip(build.shape(source), build.shape(target), strict=True)):
        return False
    sizes = [build.size(source), *(intrinsics.make("size", each) for each in (source, target))]
    return any(size == count or difference(size, count) == 0 for size in sizes)


def _run(array: n.Expr, skip: n.Expr, count: n.Expr) -> n.Expr | None:
    """The elements as a section, if they lie in an array with one axis."""
    whole = array.base if isinstance(array, n.Index) and not array.rank else array
    symbol = walk.last_name(whole) if isinstance(whole, n.Var | n.Component) else None
    if not symbol or symbol.rank != 1 or whole.rank != 1:
        return None
    start = item(array, skip)
    assert isinstance(start, n.Index) and isinstance(start.subscripts[0], n.Expr)
    return n.Index(whole, (n.Range(start.subscripts[0], build.subtract(build.add(start.subscripts[0], count), 1)),))
