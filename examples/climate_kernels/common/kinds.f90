! The working precision of every kernel.
module kinds
  implicit none
  integer, parameter :: r8 = selected_real_kind(12)
end module kinds
