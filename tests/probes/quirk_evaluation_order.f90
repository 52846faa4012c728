! Functions that change what their own statement uses, and a substring that stands for a longer string.
subroutine probe(n, x, y)
  real(8) :: x(n), y(n), t, u(2), next, bump, mix
  character(8) :: line
  common /seed/ t
  t = x(1)
  u = x(2:3)
  y(1) = t - next()
  y(2) = t + next()
  y(3) = 3*t + next()
  y(4) = u(1) + bump(u(1))
  y(5) = mix(t/2, next())
  y(6) = next() - mix(next(), 1d0)
  y(7) = max(t, -next())
  y(8) = atan2(next(), next())
  y(9) = merge(next(), 0d0, x(9) > 0)
  u = u*t + next()
  u(1:2) = u + [t, next()]
  u(int(next()/1000) + 1) = 2*t
  y(10) = t + u(1)
  do while (u(2) - bump(u(2)) < 0 .and. u(2) < 4)
    y(10) = y(10) + 1
  end do
  line = 'abcdefgh'
  call mark(line(3:3), y(11))
  y(12) = index(line, '*')
end
real(8) function next()
  real(8) :: t
  common /seed/ t
  t = t + 1.25d0
  next = t
end
real(8) function bump(t)
  real(8) :: t
  t = t + 1
  bump = t
end
real(8) function mix(a, b)
  real(8) :: a, b
  mix = a - 10*b
end
subroutine mark(word, code)
  character(3) :: word
  real(8) :: code
  code = ichar(word(3:3))
  word(2:2) = '*'
end
