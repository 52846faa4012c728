"""What each call of MPI does when there is one rank, as assignments."""

from collections.abc import Mapping

from fgpt.ir import build, intrinsics
from fgpt.ir import nodes as n
from fgpt.ir.intrinsics import libraries
from fgpt.ir.intrinsics.mpi import NEW_COMM, NEW_GROUP, VALUES
from fgpt.ir.intrinsics.signatures import Bound
from fgpt.ir.passes.libraries import messages
from fgpt.ir.passes.libraries.buffers import Buffer, Writer, choose, compare, datatype_size, item, number

_NO_COMM, _EMPTY, _UNDEFINED, _NOBODY = (
    VALUES[f"mpi_{name}"] for name in ("comm_null", "group_empty", "undefined", "proc_null")
)
_ANSWERS = {  # the argument that a call sets, and its value
    "mpi_comm_rank": ("rank", 0),
    "mpi_cart_rank": ("rank", 0),
    "mpi_comm_size": ("size", 1),
    "mpi_comm_free": ("comm", _NO_COMM),
    "mpi_comm_group": ("group", NEW_GROUP),
    "mpi_group_free": ("group", VALUES["mpi_group_null"]),
}
_IDLE = ("mpi_barrier", "mpi_bcast", "mpi_comm_set_errhandler")
# The calls that set a flag, and the call that asks for it.
PHASES = {"mpi_init": "mpi_initialized", "mpi_init_thread": "mpi_initialized", "mpi_finalize": "mpi_finalized"}


def expand(w: Writer, name: str, a: Bound, exchange: messages.Exchange, phases: Mapping[str, n.Expr]) -> None:
    if "root" in a:
        w.fail_if(compare("/=", a["root"], 0), "MPI has only rank 0")
    if name in messages.SENDS + messages.RECEIVES:
        exchange.post(w, name, a)
    elif name.startswith("mpi_sendrecv"):
        exchange.swap(w, a)
    elif "recvbuf" in a:
        _collective(w, a)
    elif name in _ANSWERS:
        w.set(a[_ANSWERS[name][0]], _ANSWERS[name][1])
    elif name in PHASES:
        if isinstance(flag := phases.get(PHASES[name]), n.Var):
            w.set(flag, build.TRUE)
        if "provided" in a:
            w.set(a["provided"], a["required"])
    elif name in phases:
        w.set(a["flag"], phases[name])
    elif name.startswith(("mpi_cart", "mpi_dims")):
        _grid(w, name, a)
    elif name not in _IDLE:
        _other(w, name, a)
    if "ierror" in a:
        w.set(a["ierror"], 0)


def _collective(w: Writer, a: Bound) -> None:
    """A reduction of one value is that value. So all of them copy, unless the data is in place."""
    if libraries.is_mark(a["sendbuf"]) or libraries.is_mark(a["recvbuf"]):
        return

    def first(*names: str) -> n.Expr | None:
        return next((item(a[name]) for name in names if name in a), None)

    def buffer(side: str) -> Buffer:
        count = first(f"{side}count", f"{side}counts", "count", "recvcount", "recvcounts")
        datatype = first(f"{side}type", "datatype")
        skip = first(f"{side[0]}displs", "displs") if f"{side}counts" in a else None
        assert count and datatype
        return Buffer(a[f"{side}buf"], count, datatype, skip or build.ZERO)

    w.move(buffer("send"), buffer("recv"))


def _bits(handle: n.Expr, first: n.Expr | int, count: int) -> n.Expr:
    return intrinsics.make("ibits", number(handle), build.add(build.ZERO, first), build.integer(count))


def _grid(w: Writer, name: str, a: Bound) -> None:
    match name:
        case "mpi_dims_create":
            w.fail_if(compare("/=", a["nnodes"], 1), "MPI has only rank 0")
            with w.counting(a["ndims"]) as i:
                w.fail_if(compare(">", item(a["dims"], i), 1), "MPI has only rank 0")
                w.set(item(a["dims"], i), 1)
        case "mpi_cart_create":
            w.fail_if(compare(">", a["ndims"], 8), "this grid of ranks has more than 8 dimensions")
            made = w.scope.variable("grid", n.INTEGER)
            w.set(made, build.add(build.multiply(a["ndims"], 256), NEW_COMM))
            with w.counting(a["ndims"]) as i:
                w.fail_if(compare("/=", item(a["dims"], i), 1), "MPI has only rank 0")
                with w.when(item(a["periods"], i)):
                    w.set(made, intrinsics.make("ibset", made, i))
            w.set(a["comm_cart"], made)
        case "mpi_cart_coords":
            w.fail_if(compare("==", _bits(a["comm"], 8, 4), 0), "this communicator has no grid")
            with w.counting(a["maxdims"]) as i, w.when(compare("<", i, _bits(a["comm"], 8, 4))):
                w.set(item(a["coords"], i), 0)
        case "mpi_cart_shift":
            w.fail_if(compare(">=", a["direction"], _bits(a["comm"], 8, 4)), "this communicator has no such dimension")
            still = choose(compare("==", a["disp"], 0), 0, _NOBODY)
            w.set(a["rank_source"], choose(compare("==", _bits(a["comm"], a["direction"], 1), 1), 0, still))
            w.set(a["rank_dest"], a["rank_source"])


def _other(w: Writer, name: str, a: Bound) -> None:
    match name:
        case "mpi_abort":
            w.out.append(n.Stop(a.get("errorcode"), error=True, pos=w.pos))
        case "mpi_error_string":  # no call here gives another code
            w.fail_if(compare("/=", a["errorcode"], 0), "this is no error code of MPI")
            text = "No MPI error"
            w.set(a["string"], n.Literal(text, n.Type(n.Base.CHARACTER, 1, build.integer(len(text)))))
            w.set(a["resultlen"], len(text))
        case "mpi_comm_dup":
            w.set(a["newcomm"], build.add(_bits(a["comm"], 0, 12), NEW_COMM))
        case "mpi_comm_split" | "mpi_comm_split_type":
            w.set(
                a["newcomm"], choose(compare("==", a.get("color") or a["split_type"], _UNDEFINED), _NO_COMM, NEW_COMM)
            )
        case "mpi_comm_create":
            w.set(a["newcomm"], choose(compare("==", number(a["group"]), _EMPTY), _NO_COMM, NEW_COMM))
        case "mpi_group_incl":
            with w.counting(a["n"]) as i:
                w.fail_if(compare("/=", item(a["ranks"], i), 0), "MPI has only rank 0")
            w.set(a["newgroup"], choose(compare("==", a["n"], 0), _EMPTY, NEW_GROUP))
        case "mpi_type_size":
            w.set(a["size"], datatype_size(a["datatype"]))
        case "mpi_wait":
            messages.wait(w, item(a["request"]), a["status"])
        case "mpi_waitall":
            with w.counting(a["count"]) as i:
                messages.wait(w, item(a["array_of_requests"], i), a["array_of_statuses"], i)
        case "mpi_get_count":
            size, each = messages.status_field(a["status"], "count_lo"), datatype_size(a["datatype"])
            w.fail_if(compare("<", size, 0), "on one rank, MPI_GET_COUNT needs the status of MPI_RECV or MPI_SENDRECV")
            whole = compare("==", intrinsics.make("mod", size, each), 0)
            w.set(a["count"], choose(whole, build.binary("/", size, each), _UNDEFINED))
        case _:
            raise AssertionError(f"{name} has no meaning on one rank")
