! CLASS arguments, allocatable records, pointers, strings, and the habits of old code.
module clouds
  implicit none
  type cloud
    real(8) :: water = 1
  end type
  type, extends(cloud) :: ice_cloud
    real(8) :: ice = 2
  end type
  type bin
    real(8), allocatable :: drops(:, :)
    integer(2) :: lambda = 1
  end type
  type sky
    type(bin), allocatable :: bins(:)
    real(8), pointer :: seen(:) => null()
  end type
  type(sky) :: here
  real(8) :: table(4), half(2)
  equivalence (table(3), half(1))

contains

  subroutine age(c, n)
    class(cloud), intent(inout) :: c
    integer, intent(in) :: n
    integer :: k
    c%water = c%water + 1
    select type (c)
    type is (ice_cloud)
      c%ice = c%ice*3
    end select
    if (allocated(here%bins)) deallocate (here%bins)
    allocate (here%bins(n))
    do k = 1, n
      allocate (here%bins(k)%drops(k, 2))
      here%bins(k)%drops = c%water
      here%bins(k)%lambda = int(k, 2)
    end do
    if (associated(here%seen)) here%seen = here%seen + 1
  end subroutine

  real(8) function total(bins)
    type(bin), intent(in) :: bins(:)
    integer :: k
    total = 0
    do k = 1, size(bins)
      total = total + bins(k)%lambda*sum(bins(k)%drops)
    end do
    half = half + 1
    total = total + table(4)
  end function

  subroutine label(x, names, text)
    real(8), intent(in) :: x
    character(3), intent(inout) :: names(2)
    character(:), allocatable, intent(out) :: text
    names = names(2:1:-1)
    text = 'low'
    if (x > 5) text = 'very high'
  end subroutine

  elemental real function double(x)
    real, intent(in) :: x
    double = 2*x
  end function

end module

subroutine legacy(n, work, last)
  dimension work(*)
  logical first
  data first/.true./
  save base
  if (first) then
    base = work(1)
    first = .false.
  end if
  last = n
  if (n == 0) return
  do 10 i = 1, n
    work(i) = work(i) + base
10 continue
end

program main
  use clouds
  implicit none
  type(cloud) :: plain
  type(ice_cloud) :: cirrus
  type(cloud), target :: watched(3)
  real :: work(5) = [1, 2, 3, 4, 5]
  character(3) :: names(2) = ['a  ', 'bcd']
  character(:), allocatable :: text
  integer :: k, last
  table = 0
  call age(plain, 1)
  here%seen => watched%water
  call age(cirrus, 3)
  print *, plain, cirrus, watched, (here%bins(k)%lambda, here%bins(k)%drops, k=1, 3)
  print *, total(here%bins), total(here%bins(2:1))
  print *, table
  do k = 2, 0, -1
    call legacy(k, work(2), last)
    call label(4d0*k, names, text)
    print *, double(work), last, names, text, len(text)
  end do
end program
