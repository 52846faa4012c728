"""The constants and calls of MPI. `libraries.py` explains how a call is written.

The standard leaves the values open. These are MPICH's, in which the second byte of a datatype is its size.
"""


def _table(text: str) -> dict[str, int]:
    return {f"mpi_{item.split('=')[0]}": int(item.split("=")[1], 0) for item in text.split()}


INTEGERS = _table(
    """success=0 undefined=-32766 proc_null=-1 any_source=-2 root=-3 any_tag=-1 status_size=5 source=3 tag=4 error=5
    thread_single=0 thread_funneled=1 thread_serialized=2 thread_multiple=3 address_kind=8 offset_kind=8 count_kind=8
    integer_kind=4 max_processor_name=127 max_error_string=511 max_object_name=127 comm_type_shared=1 version=4
    subversion=0 ident=0 congruent=1 similar=2 unequal=3 order_c=56 order_fortran=57 err_buffer=1 err_count=2 err_type=3
    err_tag=4 err_comm=5 err_rank=6 err_root=7 err_group=8 err_op=9 err_topology=10 err_dims=11 err_arg=12
    err_unknown=13 err_truncate=14 err_other=15 err_intern=16 err_in_status=17 err_pending=18 err_request=19"""
)
# By the name of their type in mpi_f08.
HANDLES = {
    "mpi_comm": _table("comm_world=0x44000000 comm_self=0x44000001 comm_null=0x04000000"),
    "mpi_group": _table("group_empty=0x48000000 group_null=0x08000000"),
    "mpi_request": _table("request_null=0x2c000000"),
    "mpi_info": _table("info_null=0x1c000000"),
    "mpi_errhandler": _table("errors_are_fatal=0x54000000 errors_return=0x54000001"),
    "mpi_op": _table(
        """max=0x58000001 min=0x58000002 sum=0x58000003 prod=0x58000004 land=0x58000005 band=0x58000006 lor=0x58000007
        bor=0x58000008 lxor=0x58000009 bxor=0x5800000a minloc=0x5800000b maxloc=0x5800000c op_null=0x18000000"""
    ),
    "mpi_datatype": _table(
        """char=0x4c000101 int=0x4c000405 long=0x4c000807 long_long=0x4c000809 float=0x4c00040a double=0x4c00080b
        byte=0x4c00010d packed=0x4c00010f character=0x4c00011a integer=0x4c00041b real=0x4c00041c logical=0x4c00041d
        complex=0x4c00081e double_precision=0x4c00081f 2integer=0x4c000820 2real=0x4c000821 double_complex=0x4c001022
        2double_precision=0x4c001023 real4=0x4c000427 complex8=0x4c000828 real8=0x4c000829 complex16=0x4c00102a
        real16=0x4c00102b integer1=0x4c00012d integer2=0x4c00022f integer4=0x4c000430 integer8=0x4c000831
        c_bool=0x4c00013f datatype_null=0x0c000000"""
    ),
}
VALUES = INTEGERS | {name: value for family in HANDLES.values() for name, value in family.items()}
# What the program makes. The low byte of a communicator tells which axes of its grid are periodic, and the next four
# bits how many there are.
NEW_COMM, NEW_GROUP = -0x7C000000, -0x78000000
# The library knows these by their address, so they mean something only where they stand in a call.
MARKS = ("mpi_in_place", "mpi_status_ignore", "mpi_statuses_ignore")

_SEND, _RECEIVE = "sendbuf:A sendcount sendtype:A0", ">recvbuf:A recvcount recvtype:A0"
_SENDS, _RECEIVES = "sendbuf:A sendcounts:I {}:I sendtype:A0", ">recvbuf:A recvcounts:I {}:I recvtype:A0"
_REDUCE = "sendbuf:A >recvbuf:A {} datatype:A0 op:A0"
_OUT, _IN = "buf:A count datatype:A0 dest tag comm:A0", ">buf:A count datatype:A0 source tag comm:A0"
# Each ends in `ierror` as well.
CALLS = {
    "init": "",
    "init_thread": "required >provided",
    "initialized": ">flag:L0",
    "finalize": "",
    "finalized": ">flag:L0",
    "abort": "comm:A0 errorcode",
    "error_string": "errorcode >string:S0 >resultlen",
    "get_processor_name": ">name:S0 >resultlen",
    "comm_rank": "comm:A0 >rank",
    "comm_size": "comm:A0 >size",
    "comm_dup": "comm:A0 >newcomm:A0",
    "comm_split": "comm:A0 color key >newcomm:A0",
    "comm_split_type": "comm:A0 split_type key info:A0 >newcomm:A0",
    "comm_create": "comm:A0 group:A0 >newcomm:A0",
    "comm_free": ">comm:A0",
    "comm_set_errhandler": "comm:A0 errhandler:A0",
    "comm_group": "comm:A0 >group:A0",
    "group_incl": "group:A0 n ranks:I >newgroup:A0",
    "group_free": ">group:A0",
    "dims_create": "nnodes ndims >dims:I",
    "cart_create": "comm_old:A0 ndims dims:I periods:L reorder:L0 >comm_cart:A0",
    "cart_coords": "comm:A0 rank maxdims >coords:I",
    "cart_rank": "comm:A0 coords:I >rank",
    "cart_shift": "comm:A0 direction disp >rank_source >rank_dest",
    "type_size": "datatype:A0 >size",
    "barrier": "comm:A0",
    "bcast": ">buffer:A count datatype:A0 root comm:A0",
    "reduce": _REDUCE.format("count") + " root comm:A0",
    "allreduce": _REDUCE.format("count") + " comm:A0",
    "scan": _REDUCE.format("count") + " comm:A0",
    "reduce_scatter": _REDUCE.format("recvcounts:I") + " comm:A0",
    "reduce_scatter_block": _REDUCE.format("recvcount") + " comm:A0",
    "gather": f"{_SEND} {_RECEIVE} root comm:A0",
    "scatter": f"{_SEND} {_RECEIVE} root comm:A0",
    "allgather": f"{_SEND} {_RECEIVE} comm:A0",
    "alltoall": f"{_SEND} {_RECEIVE} comm:A0",
    "gatherv": f"{_SEND} {_RECEIVES.format('displs')} root comm:A0",
    "allgatherv": f"{_SEND} {_RECEIVES.format('displs')} comm:A0",
    "scatterv": f"{_SENDS.format('displs')} {_RECEIVE} root comm:A0",
    "alltoallv": f"{_SENDS.format('sdispls')} {_RECEIVES.format('rdispls')} comm:A0",
    **dict.fromkeys(("send", "ssend", "bsend", "rsend"), _OUT),
    **dict.fromkeys(("isend", "issend", "irsend"), f"{_OUT} >request:A0"),
    "recv": f"{_IN} >status:A",
    "irecv": f"{_IN} >request:A0",
    "sendrecv": f"{_SEND} dest sendtag {_RECEIVE} source recvtag comm:A0 >status:A",
    "sendrecv_replace": ">buf:A count datatype:A0 dest sendtag source recvtag comm:A0 >status:A",
    "wait": ">request:A0 >status:A",
    "waitall": "count >array_of_requests:A >array_of_statuses:A",
    "get_count": "status:A datatype:A0 >count",
}
CLOCKS = ("wtime", "wtick")
