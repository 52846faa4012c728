"""CLASS arguments of entries, in snapshots and in the driver."""

from pathlib import Path

import pytest

from fgpt.replay import snapshot

# The entries stand in the module of the base type, and so cannot name the extension that comes later.
SOURCE = """
module media
  implicit none
  type, abstract :: medium
    real(8) :: depth(2) = 1
  contains
    procedure(passing), deferred :: passed
  end type
  type, extends(medium) :: clear
  contains
    procedure :: passed => direct
  end type
  type stack
    class(medium), allocatable :: top
  end type
  abstract interface
    subroutine passing(m, light)
      import
      class(medium), intent(inout) :: m
      real(8), intent(inout) :: light
    end subroutine
  end interface
contains
  subroutine direct(m, light)
    class(clear), intent(inout) :: m
    real(8), intent(inout) :: light
    light = light*exp(-sum(m%depth))
  end subroutine
  subroutine through(column, layers, light)
    type(stack), intent(inout) :: column
    class(medium), intent(inout) :: layers(:)
    real(8), intent(inout) :: light
    integer :: k
    call column%top%passed(light)
    do k = 1, size(layers)
      call layers(k)%passed(light)
    end do
  end subroutine
end module
module haze
  use media
  implicit none
  private
  public :: make
  type, extends(medium) :: hazy
    real(8) :: bounce = 0.25, held = 0
  contains
    procedure :: passed => diffuse
  end type
contains
  subroutine diffuse(m, light)
    class(hazy), intent(inout) :: m
    real(8), intent(inout) :: light
    m%held = m%held + light*m%bounce
    light = light*(1 - m%bounce)/m%depth(2)
  end subroutine
  subroutine make(m)
    class(medium), allocatable, intent(out) :: m
    allocate (hazy :: m)
  end subroutine
end module
program main
  use media
  use haze
  type(stack) :: column
  class(medium), allocatable :: layers(:)
  real(8) :: light = 100
  call make(column%top)
  allocate (clear :: layers(2))
  call through(column, layers, light)
  deallocate (layers)
  allocate (layers(3), source=column%top)
  call through(column, layers, light)
end
"""


def test_a_snapshot_has_the_dynamic_type(run, record):
    Path("m.f90").write_text(SOURCE)
    run("capture m.f90 --entry through --entry make -o cap")
    record("cap", "snaps")
    first, second = (snapshot.read(path).after for path in sorted(Path("snaps").glob("*through*")))
    assert [call["layers"].type_name for call in (first, second)] == ["clear", "hazy"]
    assert first["column%top"].type_name == "hazy" and first["column%top%held"].data == 25
    assert "layers%held" in run("verify m.f90 --entry through --entry make --snapshots snaps --to numpy")


@pytest.mark.slow
def test_samples_take_each_type_in_turn(run):
    Path("m.f90").write_text(SOURCE)
    printed = run("verify m.f90 --entry through --entry make --samples 2 --to jax fortran --gradients")
    assert "Never executed" not in printed and "column%top%held" in printed


@pytest.mark.slow
def test_an_input_names_its_type(run):
    Path("fgpt.toml").write_text('[inputs]\nlayers = "hazy"\n"layers%bounce" = 0.5\n')
    head, mark, rest = SOURCE.partition("module haze")
    Path("m.f90").write_text(head)
    Path("haze.f90").write_text(mark + rest)
    assert "layers%held" in run("verify m.f90 haze.f90 --entry through --to numpy")
    Path("fgpt.toml").write_text('[inputs]\nlayers = "foggy"\n')
    assert "clear, hazy" in run("verify m.f90 haze.f90 --entry through --to numpy", 2)


@pytest.mark.slow
def test_another_type_is_a_difference(run, record, edit):
    Path("m.f90").write_text(SOURCE)
    run("capture m.f90 --entry make -o cap")
    record("cap", "snaps")
    edit("m.f90", "allocate (hazy :: m)", "allocate (clear :: m)\n    if (.not. allocated(m)) allocate (hazy :: m)")
    assert "m is of the type clear, expected of the type hazy" in run(
        "verify m.f90 --entry make --snapshots snaps --to numpy", 1
    )
