! One call takes pointers with more combinations of targets than it could be repeated for.
! slow: yes
subroutine mix(n, a, b, c, d, e)
  real(8) a(n), b(n), c(n), d(n), e(n)
  a = a + b*c
  e = e - d
end
subroutine probe(n, x, y)
  real(8) x(n), y(n)
  real(8), target :: t(n), u(n), v(n), w(n), z(n)
  type column
    real(8), pointer :: p(:)
  end type
  type(column) a, b, c, d, e
  t = x; u = x + 1; v = x*x; w = 2; z = -x
  a%p => t; b%p => u; c%p => v; d%p => u; e%p => z
  if (x(1) > 0) a%p => w
  call mix(n, a%p, b%p, c%p, d%p, e%p)
  y = t + w + z
end
