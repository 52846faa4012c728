"""What cannot be held in its Fortran kind is an error, however the call is made."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

SOURCE = """
module counts
  type box
    integer(2) :: size = 0
  end type
  integer :: offset(2) = 0
contains
  subroutine total(k, b, y)
    integer, intent(in) :: k(2)
    type(box), intent(in) :: b
    real(8), intent(out) :: y(2)
    y = k + b%size + offset + 1d-10
  end subroutine
  subroutine unset(x)
    real(8), intent(inout) :: x(2)
    real(8), allocatable :: w(:)
    x = x + sum(w*x)
  end subroutine
end module
"""
CALLS = {
    "argument 'k'": lambda m, k: m.total(k=k, b={}).y,
    "Box.size": lambda m, k: m.total(k=[0, 0], b={"size": k[0]}).y,
    "Variables.offset": lambda m, k: m.replace(counts={"offset": k}).total(k=[0, 0], b={}).y,
    "model.counts.offset": lambda m, k: jax.tree.map(lambda _: k, m).total(k=[0, 0], b={}).y,
}


@pytest.fixture
def package(build):
    return build(SOURCE, "total unset", "jax")


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("wrap", [jax.vmap, lambda call: jax.jit(jax.vmap(call))])
def test_an_integer_that_does_not_fit(package, name, wrap):
    call = wrap(lambda k: CALLS[name](package.Model(), k))
    assert call(jnp.array([[1, 1], [-7, -7]]))[:, 0].round().tolist() == [1, -7]
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match=f"{name}.* is out of range"):
        call(jnp.array([[1, 1], [2**32 + 1, 1]])).block_until_ready()


def test_an_unsigned_integer_that_does_not_fit(package):
    with pytest.raises((ValueError, jax.errors.JaxRuntimeError), match="out of range"):
        jax.jit(CALLS["argument 'k'"])(package.Model(), np.array([2**31, 1], np.uint32)).block_until_ready()


def test_64_bit_mode_must_be_on(package):
    model = package.Model()
    for use in (lambda: model.total(k=[1, 1], b={}), package.Model, lambda: model.replace(counts={"offset": [1, 1]})):
        use()
        with jax.enable_x64(False), pytest.raises(RuntimeError, match="64-bit mode is off"):
            use()


def test_a_length_that_is_not_known(build, target):
    text = "function width()\ncharacter(:), allocatable :: c(:)\nc = [character(9) ::]\nwidth = len(c)\nend\n"
    with pytest.raises(ValueError, match="LEN of this empty array"):
        build(text, "width", target).Model().width()


def test_an_unallocated_variable_is_named(package):
    with pytest.raises(TypeError, match="w is absent or not allocated"):
        package.Model().unset(x=np.ones(2))
