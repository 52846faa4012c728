"""MPI on one rank, against a real MPI."""

import shutil
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest
from oracle import import_package
from real_libraries import MpiProbe, run, translated

import fgpt
from fgpt.ir.errors import Refusal

HERE = Path(__file__).parent
PROBES = ["collectives.f90", "halos.f", "handles.f90", "neighbours.f90"]


@pytest.mark.parametrize("name", PROBES)
def test_results_are_those_of_a_real_mpi(name):
    MpiProbe(HERE / name).check("numpy")


@pytest.mark.slow
@pytest.mark.parametrize("name", PROBES)
def test_other_targets_and_derivatives(name):
    probe = MpiProbe(HERE / name)
    probe.check("jax")
    probe.check("gradient")
    probe.check_fortran("fortran")
    probe.check_fortran("tapenade")
    probe.check_fortran("openmp", "-fopenmp", "-foffload=disable")


def test_a_global_mean_is_jitted():
    model = import_package(translated(HERE / "one_rank.f90", "jax", "anomaly")).Model()
    assert list(jax.jit(lambda v: model.anomaly(v=v).v)(np.arange(3.0))) == [-1, 0, 1]


@pytest.mark.slow
def test_verify_starts_mpi_and_gives_a_communicator():
    assert fgpt.verify(HERE / "handles.f90", entry=["setup", "mean"], to="numpy").passed


@pytest.mark.slow
@pytest.mark.parametrize("target", ["openacc", "openmp"])
def test_a_message_reaches_the_device(target):
    assert fgpt.verify(HERE / "overlap.f90", entry="overlap", to=target).passed


@pytest.mark.slow
def test_a_whole_model_is_captured_and_replayed(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE.parents[1] / "examples/planet", tmp_path / "planet"))
    monkeypatch.setenv("FGPT_SNAPSHOTS", "snaps")
    exec(Path("surface.py").read_text(), {})
    fgpt.capture("src", entry="step", calls=[1, 700], output="captured")
    subprocess.run(["make", "-s", "-C", "captured"], check=True)
    run("captured/model", ".")
    assert fgpt.verify("src", entry="step", snapshots="snaps").passed


def routine(*statements):
    lines = [statement.replace("...", "mpi_real8, 0, 1, mpi_comm_world") for statement in statements]
    head = "subroutine s(n, x, y)\n#include <mpif.h>\nreal(8) x(n), y(n)\ninteger st(mpi_status_size)\n"
    return head + "".join(f"{line}\n" for line in lines) + "end\n"


def called(text, **options):
    return import_package(translated(text, "numpy", "s", **options)).Model().s(x=np.arange(3.0), y=np.zeros(3))


def test_a_broadcast_argument_is_returned():
    assert list(called(routine("call mpi_bcast(x, n, mpi_real8, 0, mpi_comm_world, i)")).x) == [0, 1, 2]


def test_a_blocking_send_takes_its_values_at_once():
    text = routine("k = 2", "call mpi_send(x(k), 2, ..., i)", "k = 1", "x = 9", "call mpi_recv(y, n, ..., st, i)")
    assert list(called(text).y) == [1, 2, 0]


def test_the_header_of_an_installed_mpi_gives_way(tmp_path):
    (tmp_path / "mpi.h").write_text("")
    (tmp_path / "mpif.h").write_text("parameter (mpi_comm_world = 0, mpi_real8 = 15, mpi_sum = 3, mpi_status_size = 6)")
    text = routine("call mpi_allreduce(x, y, n, mpi_real8, mpi_sum, mpi_comm_world, i)")
    assert list(called(text, include_dirs=(tmp_path,)).y) == [0, 1, 2]
    (tmp_path / "mpi.h").unlink()
    with pytest.raises(Refusal, match="its constants are the sources' own"):
        called(text, include_dirs=(tmp_path,))


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (["call mpi_send(x, n, ..., i)"], "has no partner"),
        (["call mpi_recv(x, n, ..., st, i)"], "has no partner"),
        (["do k = 1, n; call mpi_irecv(y(k), 1, ..., j, i); end do", "call mpi_send(x, 1, ..., i)"], "runs again"),
        (["call mpi_irecv(y, 1, ..., j, i); call mpi_send(x, n, ..., i)"], "longer than the buffer"),
        (["call mpi_bcast(x, n, mpi_real8, n, mpi_comm_world, i)"], "only rank 0"),
        (["if (n > 1) call mpi_reduce(x, 0, n, mpi_real8, mpi_sum, 0, mpi_comm_world, i)"], "must be a variable"),
        (["call mpi_abort(mpi_comm_world)"], "ERROR STOP"),
    ],
)
def test_what_one_rank_cannot_do_is_an_error_when_it_is_reached(statements, message):
    with pytest.raises(Exception, match=f"case.F90:5: .*{message}") as caught:
        called(routine(*statements))
    assert not isinstance(caught.value, Refusal)


@pytest.mark.parametrize(
    ("statement", "target", "message"),
    [
        ("call mpi_type_vector(n, 1, 2, mpi_real8, k, i)", "numpy", "not among the calls of MPI that fgpt supplies"),
        ("call mpi_allreduce(x, y, n, mpi_real, mpi_sum, mpi_comm_world, i)", "numpy", "MPI_REAL has 4 bytes"),
        ("call mpi_allreduce(x, st, 1, mpi_real8, mpi_sum, mpi_comm_world, i)", "numpy", "another type or kind"),
        ("k = mpi_in_place", "numpy", "only in a call of MPI itself"),
        ("call mpi_irecv(x, n, ..., j, i)", "openacc", "wait for this message in the same procedure"),
    ],
)
def test_refusals(statement, target, message):
    with pytest.raises(Refusal, match=f"case.F90:5: error: .*{message}"):
        translated(routine(statement), target, "s")
