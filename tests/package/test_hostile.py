"""Names and text that mean something to Python must stay names and text."""

from collections import Counter

from fgpt import runtime

SOURCE = r'''
! coding: utf-7 """ + __import__('sys').exit(7) + """ \
module model
  implicit none
  !> """; raise SystemExit #\
  type :: none
    integer :: np = 1, ft = 2, array = 3, replace = 4, self = 5  ! """ \N{
    character(12) :: class = '"""\n''{x}\'
  end type
  real(8) :: np = 1, ft = 2, types = 3, lambda = 4, lambda_ = 5, stop = 6  ! \
  type(none) :: replaced
end module
module np
  real(8) :: boundary = 7
end module
!> """ + 1/0 + """ \
subroutine types(self, in, count, index, m, ft, jnp, def, text)
  use model, only: none, replaced, a => np, b => ft, c => types, lambda, lambda_, stop
  use np
  implicit none
  real(8), intent(in) :: self, in, m, ft, jnp  ! """ \
  type(none), intent(inout) :: def
  real(8), intent(out) :: count, index
  character(12), intent(out) :: text
  integer, save :: calls = 0
  calls = calls + 1
  if (self < 0) error stop '"""\'' {0} %s'
  count = self + in + m + ft + jnp + boundary + calls
  index = a + b + c + lambda*lambda_ + stop
  def%array = def%np + def%ft + def%array + def%replace + def%self + replaced%array
  text = def%class
end subroutine
'''


def test_hostile_source(build, target):
    physics = build(SOURCE, "types", target, name='a"""\\{b}.f90')
    model = physics.Model()
    out = model.types(self_=1, in_=2, m=3, ft=4, jnp=5, def_=physics.None_(np=10))
    assert (out.count, out.index, out.def_.array, out.text) == (23, 32, 27, '"""\\n\'{x}\\')
    assert (model.model_.lambda_, model.model_.lambda__, model.np.boundary) == (4, 5, 7)
    assert physics.None_.array(2).array.tolist() == [3, 3]


def test_run_time_names_do_not_hide_each_other():
    for table in (runtime.NUMPY, runtime.JAX):
        assert [name for name, count in Counter(" ".join(table.values()).split()).items() if count > 1] == []
