! Two types merge into one with a tag, which chooses the binding and the SELECT TYPE case.
module m
  type :: plain
    real :: a = 1
  contains
    procedure :: scale
  end type
  type, extends(plain) :: twice
  contains
    procedure :: scale => double
  end type
contains
  subroutine scale(o, x)
    class(plain) :: o
    x = o%a*x
  end
  subroutine double(o, x)
    class(twice) :: o
    x = 2*x
  end
  subroutine s(k, x)
    class(plain), allocatable :: o
    if (k > 0) allocate (twice :: o)
    if (k <= 0) allocate (plain :: o)
    call o%scale(x)
    select type (o)
    type is (twice)
      x = -x
    end select
  end
end
! ----
!  module m
!    type plain
!      real :: a = 1.0
!-   end type
!-   type twice
!-     real :: a = 1.0
!+     integer :: type_tag = 1
!    end type
!  end module
!  subroutine m.scale(o, x)
!-   class(plain) :: o
!+   type(plain) :: o
!    real :: x
!    x = o%a*x
!  end subroutine
!  subroutine m.double(o, x)
!-   class(twice) :: o
!+   type(plain) :: o
!    real :: x
!    x = 2.0*x
!  end subroutine
!  subroutine m.s(k, x)
!    integer :: k
!    real :: x
!-   class(plain), allocatable :: o
!+   type(plain), allocatable :: o
!    if (k > 0) then
!-     allocate (twice :: o)
!+     allocate (o)
!+     o%type_tag = 2
!    end if
!    if (k <= 0) then
!-     allocate (plain :: o)
!+     allocate (o)
!+     o%type_tag = 1
!    end if
!-   call o%scale(o, x)
!-   select type (o => o)
!-   type is (twice)
!-     x = -x
!-   end select
!+   if (o%type_tag == 1) then
!+     call scale(o, x)
!+   else if (o%type_tag == 2) then
!+     call double(o, x)
!+   else
!+     error stop 'fgpt: this call has no procedure to call'
!+   end if
!+   if (o%type_tag == 2) then
!+     associate (o => o)
!+       x = -x
!+     end associate
!+   end if
!  end subroutine
