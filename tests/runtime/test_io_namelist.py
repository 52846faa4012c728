"""Namelist files read and written back, by gfortran and by the run-time support."""

import subprocess

import numpy as np
import pytest

from fgpt.runtime.io.files import file
from fgpt.runtime.io.transfer import Transfer

PROGRAM = """
type layer
  integer :: id = 1
  real(8) :: z(0:1) = 2
end type
integer :: n = 1, grid(0:1, 3) = 0, many(14) = 0, status
real :: x = 1.5, t(3) = 0
real(8) :: f = 2
logical :: on = .false., flags(3) = .false.
character(6) :: name = 'none', names(3) = ''
complex :: z = (1, 2)
type(layer) :: top, layers(2)
character(80) :: message = '', rest = ''
namelist /setup/ n, grid, many, x, t, f, on, flags, name, names, z, top, layers
open(10, file='input')
read(10, nml=setup, iostat=status, iomsg=message)
if (status /= 0) then
  print '(l1)', status > 0
else
  write(*, nml=setup)
  read(10, '(a)', iostat=status) rest
  print '(a)', trim(rest)
end if
end
"""
VARIABLES = {
    "n": (1, ()),
    "grid": (np.zeros((3, 2), np.int32), (0, 1)),
    "many": (np.zeros(14, np.int32), (1,)),
    "x": (np.float32(1.5), ()),
    "t": (np.zeros(3, np.float32), (1,)),
    "f": (2.0, ()),
    "on": (False, ()),
    "flags": (np.zeros(3, bool), (1,)),
    "name": ("none  ", ()),
    "names": (np.array([" " * 6] * 3, object), (1,)),
    "z": (np.complex64(1 + 2j), ()),
    "top%id": (1, ((), ())),
    "top%z": (np.full(2, 2.0), ((), (0,))),
    "layers%id": (np.ones(2, np.int32), ((1,), ())),
    "layers%z": (np.full((2, 2), 2.0), ((1,), (0,))),
}
BODIES = [
    "", "n=2", "N = -2, X = 1e10 ,F=1d-3", "n=2 x=3 f=4", "n=2\nx=3,\n\nf=4,", "n=\n2", "n\n=2", "n=2 n=3", "n=,x=2",
    "n= x=2", "n=2 ! a comment, with / and 'quotes\n! x=9\nf=1", "n=2!tight\n", "n=2;x=3", "n=2,,x=3",
    "\tn\t=\t2\r\n x=3\r\n", "t=1,2,3", "t=1 2", "t=,2", "t=1,,3", "t=3*4", "t=2*,5", "t=2*-1e20", "t=1,\n2,\n3",
    "t=1\n2\n3", "t=1 ! a\n2 ! b\n3", "t(2)=5", "t( 2 )=5", "t(2)=5,6", "t(2:)=5,6", "t(:2)=5,6", "t(1:3:2)=5,6",
    "t(3:1:-1)=1,2,3", "t(:)=2*1", "t=nan,inf,-inf", "t=1,inf\n", "grid=1,2,3,4,5,6", "grid(1,2)=7", "grid(:,2)=7,8",
    "grid(0,:)=7,8,9", "grid(0:1,2:3)=4*9", "grid(1,1)=7,8,9", "many=1,2,3,4,5,6,7,8,9,10,11,12,13,14",
    "many=1,2,3,4,5,6,6", "many=1,2,3,4", "on=t", "on=.true.", "on=.T.,", "on=true\n", "on=T\nf=3", "flags=t,f,t f=3",
    "flags=2*t", "flags=t t(2)=4", "name='ab'", 'name="a""b"', "name='a/b!c,'", "name='toolongvalue'", "name='ab\ncd'",
    "name=''", "name(2:3)='XY'", "names='a','b'", "names='a' 'b' n=2", "names=2*'xy'", "names(2)='q'",
    "names(2)(2:3)='QR'", "names=,'b'", "z=(3,-4)", "grid(0,2)=1,2,3", "t=1,2,3, ! all\nn=2", "z=( 3 ,\n 4e20 )",
    "top%id=4", "top%z=5,6", "top%z(1)=5", "top=4,5,6", "TOP%ID=4, top%z(0)=1", "layers(2)%id=4", "layers%id=4,5",
    "layers(:)%id=4,5", "layers(1)%z(1)=9", "layers(2)=4,5,6", "layers=1,2,3,4,5,6", "unknown=1", "n=1.5", "n=1,2",
    "n=abc", "x='a'", "t=1,2,3,4", "t=4*1", "t(4)=1", "t(0:2)=1", "grid(1)=1", "n(1)=2", "top%no=1", "n 2", "name=word",
    "n=99999999999",
]  # fmt: skip
FILES = [
    *(f"&setup {body} /\nafter\n" for body in BODIES),
    "A title\n&other n=5 /\n! &setup n=6 /\n&setup2 n=7 /\n  &SetUp\n n=2\n/ the rest\nafter\n",
    "$setup n=2 $end\nafter\n",
    "&setup n=2 &END\nafter\n",
    "&setup n=2/\n&setup n=3/\n",
    "&setup/\n",
    "&other n=2 /\n",
    "&setup n=2\n",
    "",
]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("namelist")
    (folder / "main.f90").write_text(PROGRAM)
    subprocess.run(["gfortran", "main.f90", "-o", "main"], cwd=folder, check=True)
    return folder / "main"


@pytest.mark.parametrize("text", FILES)
def test_namelist(reference, text, tmp_path, capsys):
    (tmp_path / "input").write_bytes(text.encode())
    expected = subprocess.run([reference], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    unit = file("open", file=str(tmp_path / "input")).newunit
    reading = Transfer("read", unit, None, checked=True)
    values = reading.namelist("setup", VARIABLES)
    reading.end()
    if reading.iostat:
        print("T" if reading.iostat > 0 else "F")
    else:
        writing = Transfer("write", 6, None)
        writing.namelist(
            "setup", {name: (new, VARIABLES[name][1]) for name, new in zip(VARIABLES, values, strict=True)}
        )
        writing.end()
        print(Transfer("read", unit, "(a)", checked=True).get(" " * 80).rstrip())
    file("close", unit=unit)
    assert capsys.readouterr().out == expected, reading.iomsg
