"""Free and fixed form, however they were typed and saved."""

import pytest
from fuzz_sources import fuzz
from oracle import check, new_folder

from fgpt.frontend.fortran.load import load
from fgpt.ir.printer import show
from fgpt.options import Options

FREE = """\
subroutine probe(n, x, y)  ! température
  integer :: n, i; real(8) :: x(n), y(n)
  character(len=30) :: text
  text = 'it''s ! not; a &
         &comment & "so"'
  do i = 1, n; y(i) = x(i)*ich&
    ! between the halves of a name

    &ar(text(i:i)) + &  ! it's a comment
    len_trim(text)
  end do
end
"""
FIXED = f"""\
C     It's a comment
      SUB ROUTINE PRO BE(N, X, Y)
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      DIMENSION X(N), Y(N)
      CHARACTER*70 T
      INTEGER K/3/
      T = 'A
     1B'
*     Without a comma this assigns to a variable.
      DO 10 I = 1.5
      DO 10 I = 1, N
{"      Y(I) = X(I) + 1 0.5D0*DO10I".ljust(72)}+99.0D0
     !  + INDEX(T, 'B')
\t1 + K ! in tab format
   10 CONTINUE
20\tY(1) = Y(1)*-2
     0END
"""


def test_free_form():
    check(FREE, "fortran")


def test_fixed_form():
    check(FIXED, "fortran", suffix=".f")


def test_longer_fixed_lines():
    longer = check(FIXED, "fortran", suffix=".f", fixed_line_length=132)
    assert "99.0" in longer.text("fortran")


def test_free_form_under_a_fixed_suffix():
    check(FREE, "fortran", suffix=".F", free_form=True)


@pytest.mark.parametrize(
    ("name", "text", "flags"), [("a.F", FREE, "--free-form"), ("a.f", FIXED, "--fixed-line-length 132")]
)
def test_verify_compiles_the_original_in_the_same_form(run, name, text, flags):
    status, printed = run(f"verify {name} --entry probe --to fortran {flags}", {name: text})
    assert status == 0, printed


def test_free_form_in_a_fixed_file_names_the_option(refused):
    text = refused({"a.F": "subroutine s(x)\nx = 1\nend\n"})
    assert "a.F:1: error:" in text and "--free-form" in text


def meaning(data, suffix):
    path = new_folder() / f"a{suffix}"
    path.write_bytes(data)
    lines = show(load(Options(sources=(path,), entries=("probe",)))).splitlines()
    return [line for line in (line.partition(" ! ")[0].strip() for line in lines) if not line.startswith("!")]


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: text.encode("latin-1"),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "trailing blanks": lambda text: text.replace("\n", "  \n").encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "page breaks": lambda text: ("\f\n" + text + "\f\n").encode(),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize(
    ("text", "suffix"), [(FREE, ".f90"), (FIXED, ".f"), (FREE, ".F90")], ids=["free", "fixed", "cpp"]
)
def test_the_way_a_file_was_saved_makes_no_difference(text, suffix, how):
    assert meaning(SAVED[how](text), suffix) == meaning(text.encode(), suffix)


def test_positions_lead_into_included_files(refused):
    files = {"a.f90": "subroutine s(x)\ninclude 'part.inc'\nend\n", "inc/part.inc": "\n\nx = 'text'\n"}
    assert "inc/part.inc:3: error:" in refused(files, "-I inc")


@pytest.mark.parametrize("seed", range(25))
def test_random_layouts_and_macros(seed, tmp_path):
    fuzz(seed, tmp_path)


@pytest.mark.parametrize(
    "name, declaration",
    [
        ("s.f90", "real :: &\n a(2), c, & ! first\n ! of them\n d, &\n B(size(a)) ! second"),
        ("s.f", "      real a(2), c, ! first\n     &  ! of them\n     & d,\n     & B(size(a)) ! second"),
    ],
)
def test_each_name_of_a_declaration_has_the_comment_on_its_line(run, folder, name, declaration):
    source = f"      subroutine s(a, b, c, d)\n{declaration}\n      d = sum(a + b + c)\n      end\n"
    assert run(f"translate {name} --entry s --to numpy -o out", {name: source})[0] == 0
    text = "".join((folder / "out/model.py").read_text().split('"""')[1::2])  # the docstrings
    assert (text.count("first of them"), text.count("second"), text.count("them second")) == (2, 1, 0)
