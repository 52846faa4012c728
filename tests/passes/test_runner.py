"""`--dump-ir`, the checks between passes, and the analyses that they share."""

from dataclasses import replace

import pytest

import fgpt
from fgpt.frontend.fortran.load import load
from fgpt.ir import forms, walk
from fgpt.ir import nodes as n
from fgpt.ir.affine import linear
from fgpt.ir.analysis.manager import analyse
from fgpt.ir.passes.pipeline import lower
from fgpt.ir.passes.runner import Runner
from fgpt.ir.printer import show
from fgpt.ir.verifier import InvalidIR
from fgpt.options import Options

SOURCE = """\
subroutine s(n, a)
  real :: a(n)
  real, allocatable :: w(:)
  allocate (w(0:n))
  do i = 2, n
    if (a(i) < 0) go to 10
    if (i < n) w(i) = a(i + 1)
  end do
10 call other(a(1))
end
subroutine other(x)
  x = 2*x
end
"""


@pytest.fixture
def options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FGPT_VERIFY_IR", "1")
    (tmp_path / "s.f90").write_text(SOURCE)
    return Options(sources=(tmp_path / "s.f90",), entries=("s",))


@pytest.mark.parametrize(
    ("target", "step"),
    [("numpy", "remove_jumps"), ("jax", "mark_solvers"), ("tapenade", "write_loops"), ("openacc", "spell_directives")],
)
def test_a_dump_has_a_numbered_file_for_each_pass(options, tmp_path, target, step):
    (tmp_path / "ir").mkdir()
    for name in ("99_of_another_run.ir", "notes.txt"):
        (tmp_path / "ir" / name).write_text("")
    plain = fgpt.translate("s.f90", entry="s", to=target, output="plain").files
    assert fgpt.translate("s.f90", entry="s", to=target, output="out", dump_ir="ir").files == plain
    *names, notes = sorted(path.name for path in (tmp_path / "ir").iterdir())
    assert [int(name[:2]) for name in names] == list(range(len(names))) and notes == "notes.txt"
    assert f"{step}.ir" in [name[3:] for name in names]
    assert "go to 10" in (tmp_path / "ir/00_input.ir").read_text()


def test_a_dump_is_written_anew_where_the_cache_has_the_output(options, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "s.f90").write_text(SOURCE + "! as large as a real tree\n" * 3000)
    (tmp_path / "fgpt.toml").write_text('sources = ["s.f90"]\nentry = "s"\nto = "fortran"\ndump-ir = "ir"\n')
    for _ in range(2):
        fgpt.translate()
        (tmp_path / "ir/00_input.ir").unlink()
    fgpt.translate(check=True)
    assert not (tmp_path / "ir/00_input.ir").exists()


def test_a_dump_that_cannot_be_written_is_refused(options):
    with pytest.raises(fgpt.Refusal, match="Give --dump-ir another folder"):
        fgpt.translate("s.f90", entry="s", to="fortran", dump_ir="s.f90/ir")


def test_lowering_leaves_its_input_as_it_is(options):
    program = load(options)
    before = show(program)
    assert show(lower(program, options).program) != before == show(program)


def test_a_pass_that_breaks_a_rule_is_named(options):
    def drop_locals(procedure):
        return replace(procedure, locals=())

    def rename(procedure):
        procedure.args[0].name = "renamed"
        return procedure

    with pytest.raises(InvalidIR, match=r"(?s)after drop_locals.*no scope lists w"):
        Runner(load(options)).each(drop_locals)
    with pytest.raises(InvalidIR, match="rename has changed a declaration"):
        Runner(load(options)).each(rename)
    with pytest.raises(InvalidIR, match=r"(?s)structured form.*still has Goto"):
        Runner(load(options)).reach(forms.STRUCTURED)


def test_analyses_are_redone_only_for_what_has_changed(options):
    program = load(options)
    caller, callee = program.procedures["s"], program.procedures["other"]
    first = analyse(program).effects
    assert analyse(program).effects is first and caller.args[1] in first.procedure(caller).writes

    second = analyse(replace(program, procedures={"s": caller, "other": replace(callee, body=())})).effects
    assert caller.args[1] not in second.procedure(caller).writes
    assert second.of(caller.body[1]) is first.of(caller.body[1])

    callee.args[0].by_value = True
    assert caller.args[1] not in analyse(program).effects.procedure(caller).writes


def test_ranges_tell_what_holds_at_a_statement(options):
    lowered = lower(load(options), options)
    procedure = lowered.program.procedures["s"]
    (store,) = (stmt for stmt in walk.find(procedure.body, n.Assign) if isinstance(stmt.value, n.Index))
    facts = lowered.analyses.ranges(procedure).at(store)
    size, place = linear(n.Var(procedure.args[0])), linear(store.value.subscripts[0])
    assert facts.proves(size - place) and facts.proves(place - 3)
    assert not facts.proves(size - place - 1) and not facts.proves(place - 4)
