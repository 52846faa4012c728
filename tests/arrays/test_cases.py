"""Programs aimed at the vectoriser, each compared with gfortran as NumPy, as JAX and in its derivatives."""

import functools
from pathlib import Path

import pytest
from oracle import Probe, check

import fgpt

CASES = sorted(Path(__file__).with_name("cases").glob("*.f90"))
# Those that must agree to the bit magnify rounding residues, which have no derivative.
SMOOTH = [case for case in CASES if "! tolerance: 1e-300" not in case.read_text()]


probe = functools.cache(Probe)  # one reference build for both targets


def marked(case, target):
    """Some take long to compile."""
    slow = target == "jax" and "! slow: yes" in case.read_text()
    return pytest.param(case, target, id=f"{case.stem}-{target}", marks=[pytest.mark.slow] * slow)


@pytest.mark.parametrize(("case", "target"), [marked(case, target) for case in CASES for target in ("numpy", "jax")])
def test_values(case, target):
    probe(case).check(target)


@pytest.mark.slow
@pytest.mark.parametrize("case", SMOOTH, ids=lambda path: path.stem)
def test_derivatives(case):
    check(case, "gradient")


def test_an_iteration_that_every_point_enters_leaves_the_points_independent():
    report = fgpt.inspect(Path(__file__).with_name("cases") / "first_test.f90", entry="probe", to="numpy")
    kinds = [loop.kind for loop in report.loops if "do i =" in loop.source]
    assert kinds == ["map"] * 3 + ["recurrence"] * 3


def test_work_arrays_are_cut_to_what_a_call_reaches(tmp_path):
    fgpt.translate(Path(__file__).with_name("cases") / "roomy_arrays.f90", entry="probe", output=tmp_path / "roomy")
    lines = (tmp_path / "roomy" / "roomy_arrays.py").read_text().splitlines()
    cut = {line.split()[0] for line in lines if "_used" in line and (".full(" in line or ".zeros(" in line)}
    assert cut == {"t", "mixed", "mirrored", "lifted", "far"}


def test_a_scalar_that_some_trips_leave_behind_does_not_tie_them_together():
    report = fgpt.inspect(Path(__file__).with_name("cases") / "leftover_scalars.f90", entry="probe", to="numpy")
    kinds = [loop.kind for loop in report.loops if "do i = first" in loop.source]
    assert kinds == ["map"] * 2 + ["recurrence"] * 3


def test_a_scalar_that_is_set_wherever_it_is_read_does_not_tie_the_trips_together():
    report = fgpt.inspect(Path(__file__).with_name("cases") / "implied_settings.f90", entry="probe", to="numpy")
    assert [loop.kind for loop in report.loops] == ["map"] * 3 + ["recurrence"] * 6


def test_arrays_that_each_trip_rearranges_do_not_keep_a_loop_from_running_at_once():
    code = (probe(CASES[0].with_name("rearranged_columns.f90")).folder("jax") / "rearranged_columns.py").read_text()
    assert "ft.at_each_point" in code and "Trip by trip" not in code


def test_stores_through_a_packed_list_are_independent():
    report = fgpt.inspect(Path(__file__).with_name("cases") / "packed_lists.f90", entry="probe", to="numpy")
    assert [loop.kind for loop in report.loops if "1, count" in loop.source] == ["map"] + ["recurrence"] * 6


def test_scratch_that_switches_leave_unset_does_not_tie_the_trips_together():
    report = fgpt.inspect(Path(__file__).with_name("cases") / "switched_scratch.f90", entry="probe", to="numpy")
    assert [loop.kind for loop in report.loops if "do i = 1, n" in loop.source] == ["map"] * 2 + ["recurrence"] * 5


def test_a_few_carried_numbers_are_made_before_the_columns_run_at_once():
    code = probe(CASES[0].with_name("carried_settings.f90")).text("jax")
    assert "phase_each" in code and "cycle_each" in code and "flux_each" not in code


def test_columns_that_are_passed_as_elements_run_at_once_and_no_loop_over_them_is_unrolled():
    code = probe(CASES[0].with_name("columns_by_element.f90")).text("jax")
    assert code.count('"""do i = 1, n - 1') == code.count('"""do i =') == 3 and "for i in" not in code


def test_tallies_and_scratch_in_a_module_leave_the_columns_to_run_at_once():
    report = fgpt.inspect(Path(__file__).with_name("cases") / "tallies_and_scratch.f90", entry="probe", to="jax")
    assert [step.form for step in report.plan if "do i =" in step.source and "independent" in step.reason] == [
        "vector"
    ] * 2


def test_a_list_is_known_to_be_packed_where_all_callers_have_packed_it():
    report = fgpt.inspect(Path(__file__).with_name("cases") / "lists_from_routines.f90", entry="probe", to="numpy")
    assert [loop.kind for loop in report.loops if "1, count" in loop.source] == ["map", "recurrence"]


def test_rows_of_a_long_array_and_a_loop_that_a_status_ends_run_at_once():
    report = fgpt.inspect(Path(__file__).with_name("cases") / "rows_and_statuses.f90", entry="probe", to="jax")
    forms = {step.line: step.form for step in reversed(report.plan) if "do i =" in step.source and step.form != "if"}
    assert [forms[line] for line in sorted(forms)] == ["vector", "scan", "scan", "vector"]


def test_the_columns_of_a_grid_lie_along_one_axis():
    code = probe(CASES[0].with_name("columns_of_a_grid.f90")).text("jax")
    assert "point = np.arange" in code and "points, points" not in code
