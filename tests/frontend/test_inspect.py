"""`fgpt inspect`, with and without an entry."""

import json

import pytest

import fgpt

MODEL = """\
module soil
  implicit none
  integer :: nlev = 3
  logical :: frozen = .false.
  real(8) :: table(20) = 1, total = 0, unused
contains
  subroutine step(n, t, q, label)
    integer, intent(in) :: n
    real(8), intent(inout) :: t(n), q(n)
    character(*), intent(in) :: label
    real(8) :: work(nlev)
    integer :: i
    work = 0
    do i = 1, n
      q(i) = lookup(t(i)) + blend(t(i)) + work(1)
    end do
    do i = 2, n
      t(i) = t(i - 1) + q(i)
    end do
    do i = 1, n
      total = total + q(i)
    end do
    do i = 1, n
      if (frozen .and. t(i) < 0) exit
      q(i) = root(t(i))
    end do
    call timer(label)
  end subroutine
  real(8) function lookup(t)
    real(8), intent(in) :: t
    lookup = table(nint(t)) + int(2.5d0*nlev)
  end function
  real(8) function blend(t)
    real(8), intent(in) :: t
    integer :: k
    k = t
    blend = table(k) + (t - k)*(table(k + 1) - table(k))
  end function
  real(8) function root(a)
    real(8), intent(in) :: a
    real(8) :: low, high
    low = 0; high = 100
    do while (high - low > 1d-9)
      root = (low + high)/2
      if (root**2 > a) then
        high = root
      else
        low = root
      end if
    end do
  end function
end module
"""


@pytest.fixture
def report(run):
    def report(flags, source=MODEL):
        status, text = run(f"inspect . --json {flags}", {"soil.f90": source})
        assert status == 0, text
        return json.loads(text)

    return report


def test_calls_and_state(report):
    found = report("--entry step --ignore timer")
    assert (found["version"], found["entries"], found["blockers"]) == (1, ["soil.step"], [])
    step = found["procedures"][0]
    assert (step["calls"], step["ignored"]) == (["soil.lookup", "soil.blend", "soil.root"], ["timer"])
    assert {v["name"]: (bool(v["read_by"]), bool(v["written_by"])) for v in found["state"]} == {
        "soil.frozen": (True, False),
        "soil.nlev": (True, False),
        "soil.table": (True, False),
        "soil.total": (True, True),
    }


def test_static_values(report):
    def names(flags):
        return {one["name"] for one in report(f"--entry step --ignore timer {flags}")["static"]}

    assert names("") == {"n", "label", "soil.nlev", "soil.frozen"}
    assert names("--dynamic frozen --static table") == {"n", "label", "soil.nlev", "soil.table"}


def test_loops_name_what_keeps_them_sequential(report):
    loops = report("--entry step --ignore timer")["loops"]
    assert [(loop["line"], loop["kind"]) for loop in loops] == [
        (14, "map"),
        (17, "recurrence"),
        (20, "reduction"),
        (23, "search"),
        (43, "iteration"),
    ]
    assert loops[1]["variable"] == "t" and "t(i - 1)" in loops[1]["reason"]
    assert loops[2]["reductions"] == {"total": "+"}


def test_cuts(report):
    cuts = report("--entry step --ignore timer")["cuts"]
    assert [(cut["procedure"], cut["line"], cut["kind"]) for cut in cuts] == [
        ("soil.lookup", 31, "rounding"),
        ("soil.blend", 36, "interpolation"),
        ("soil.root", 43, "bisection"),
    ]
    assert "differentiated at its solution" in cuts[2]["message"] and "--explicit soil.f90:43" in cuts[2]["hint"]
    assert report("--entry step --ignore timer --wrt total --to fortran")["cuts"] == []


@pytest.mark.parametrize(
    ("loop", "cut"),
    [
        ("do i = 1, 9\nh = h/2; m = r + h\nif (m*m <= a) r = m\nend do", True),
        ("do i = 1, 9\nm = (r + h)/2\nr = merge(m, r, m*m < a); h = merge(h, m, m*m < a)\nend do", True),
        ("1 m = (r + h)/2\nif (m*m < a) r = m\nif (m*m >= a) h = m\nif (h - r > 1e-3) goto 1", True),
        ("do i = 1, 9\nm = (h + a/h)/2\nif (abs(m - h) > 1e-3*a) h = m\nend do", False),  # Newton
        ("do i = 1, 9\nif (r < a) r = r + v(i)\nend do", False),
        ("do i = 1, 9\nif (v(i) > r) r = v(i)\nend do", False),
    ],
)
def test_bisection_in_other_shapes(report, loop, cut):
    source = f"subroutine s(a, v, r)\nreal a, v(9), r, h, m\nr = 0; h = 9\n{loop}\nr = r + h\nend\n"
    kinds = [one["kind"] for one in report("--entry s --to fortran", source)["cuts"]]
    assert kinds == ["bisection"] if cut else set(kinds) <= {"jump"}


def test_each_blocker_has_an_option_that_lifts_it(report):
    source = MODEL + "subroutine timer(label)\ncharacter(*) label\ncall clock(label)\npause\nend\n"
    blockers = report("--entry step", source)["blockers"]
    assert [(one["procedure"], one["line"], one["cause"]) for one in blockers] == [
        ("timer", 55, "missing"),
        ("timer", 56, "refused"),
    ]
    assert "--ignore clock" in blockers[0]["options"] and "--ignore timer" in blockers[1]["options"]
    for option in blockers[1]["options"]:
        assert report(f"--entry step {option}", source)["blockers"] == []


def test_a_blocked_entry_is_still_described(run):
    status, text = run("inspect . --entry STEP", {"soil.f90": MODEL})
    assert status == 0
    for expected in (
        "    soil.lookup  soil.f90:29",
        "    timer  (no source)",
        "soil.total",
        "--ignore timer",
        "1 blocker",
    ):
        assert expected in text


def test_an_unknown_entry_is_bad_input(run):
    status, text = run("inspect . --entry stepp", {"soil.f90": MODEL})
    assert status == 2 and "Did you mean step?" in text


def test_the_table(run):
    files = {
        "soil.f90": MODEL,
        "quad.f90": "subroutine top\ncall quad\nend\nsubroutine quad\nreal(16) q\nq = 1\nend\n",
        "broken.F90": "#if 1\nsubroutine half\nend\n",
        "fgpt.toml": 'sources = "."\nentry = "step"\n',
    }
    status, text = run("inspect --all --json", files)
    found = json.loads(text)
    assert status == 0 and {row["name"]: row["status"] for row in found["procedures"]} == {
        "top": "blocked",
        "quad": "blocked",
        "soil.step": "needs source",
        **dict.fromkeys(["soil.lookup", "soil.blend", "soil.root"], "translates"),
    }
    assert [found["blockers"][number]["line"] for number in found["procedures"][0]["blockers"]] == [5]
    assert [(one["file"], one["line"]) for one in found["unread"]] == [("broken.F90", 1)]
    assert "6 procedures in 3 files, translates: 3, blocked: 2, needs source: 1." in run("inspect --all")[1]


def test_the_backend_has_the_last_word(report, monkeypatch):
    def generate(program, target, options):
        assert "soil.blend" not in program.procedures

    monkeypatch.setattr("fgpt.tools.inspect.blockers.generate", generate)
    found = report("--ignore timer")
    assert [row["status"] for row in found["procedures"]] == ["blocked", "translates", "blocked", "translates"]
    assert {one["cause"] for one in found["blockers"]} == {"internal"}


def test_from_python(folder):
    (folder / "soil.f90").write_text(MODEL)
    found = fgpt.inspect("soil.f90", entry="step", ignore="timer")
    assert found.blockers == () and "soil.step: translates to jax." in str(found)
    assert [row.status for row in fgpt.inspect("soil.f90").procedures].count("translates") == 3
