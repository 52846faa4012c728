"""A model's state in a file."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

RELEASE = Path(__file__).parents[1] / "release"
LAKE, STORED = (RELEASE / "lake.f90").read_text(), RELEASE / "lake_state_1.npz"
NETWORK = """
subroutine leaf(x, y)
  real(8), intent(in) :: x
  real(8), intent(out) :: y
  y = law(x)
contains
  real(8) function law(x)
    real(8), intent(in) :: x
    law = x
  end function
end subroutine
"""


def plain(value):
    """Every bit of a value, in a form that compares."""
    if hasattr(value, "_variables"):
        return type(value), {name: plain(part) for name, part in value._fields().items()}
    if value is None or isinstance(value, str):
        return value
    array = np.asarray(value)
    return array.dtype, array.shape, [*map(plain, array.flat)] if array.dtype == object else array.tobytes()


def test_a_model_comes_back_whole(build, target, layout, tmp_path):
    physics = build(LAKE, "start step", target, layout=layout)
    for model in (physics.Model(), physics.Model().start(2).model.step(-1.0).model):
        physics.save_state(model, tmp_path / "state")
        loaded = physics.load_state(tmp_path / "state")
        assert plain(loaded) == plain(model) and [path.name for path in tmp_path.iterdir()] == ["state"]
        assert target == "numpy" or jax.tree.structure(loaded) == jax.tree.structure(model)
    # Format 1, as a NumPy package with the Fortran's layout wrote it.
    assert plain(physics.load_state(STORED)) == plain(model)
    assert loaded.step(2.0).total == model.step(2.0).total
    assert str(loaded.lake.message) == "ice" and loaded.lake.title == "lake  "


@pytest.mark.slow
def test_an_ensemble_is_saved(build, tmp_path):
    physics = build(LAKE, "start step", "jax", layout="fortran")
    model = physics.Model().start(2).model
    members = jax.tree.map(lambda leaf: np.stack([leaf] * 4), model)
    physics.save_state(members, tmp_path / "members.npz")
    assert plain(physics.load_state(tmp_path / "members.npz")) == plain(members)


def test_a_file_that_does_not_fit_is_refused(build, tmp_path):
    more = build(LAKE.replace("n = 0,", "n = 0, k = 5,").replace("n = m", "n = m + k"), "start step", "numpy")
    with pytest.raises(ValueError, match="model.lake has k in only one"):
        more.load_state(STORED)
    assert more.load_state(STORED, strict=False).lake.k == 5
    for old, new, why in [("complex(8)", "complex(4)", "wave has another type"), ("mix(2, 3)", "mix(3, 3)", "mix has")]:
        with pytest.raises(ValueError, match=why):
            build(LAKE.replace(old, new), "start step", "numpy").load_state(STORED)
    header = json.dumps({"format": "fgpt model state", "version": 2, "groups": {}})
    np.savez(tmp_path / "newer.npz", header=np.frombuffer(header.encode(), np.uint8))
    with pytest.raises(ValueError, match="has format 2"):
        more.load_state(tmp_path / "newer.npz")
    np.savez(tmp_path / "pickled.npz", header=np.array([{}]))
    (tmp_path / "cut.npz").write_bytes(STORED.read_bytes()[:900])
    for name in ("pickled.npz", "cut.npz"):
        with pytest.raises(ValueError, match="is damaged, or is not"):
            more.load_state(tmp_path / name)


def test_weights_are_saved_but_no_code(build, tmp_path):
    physics = build(NETWORK, "leaf", "jax", replace=(("law", "math:sin"),))

    def network(scale):
        return jax.tree_util.Partial(lambda weights, x: weights["w"].sum() * x, {"w": np.full(2, scale)})

    physics.save_state(physics.Model(replaced={"law": network(1.5)}), tmp_path / "state")
    with pytest.raises(ValueError, match="in place of law, with 1 arrays"):
        physics.load_state(tmp_path / "state")
    assert physics.load_state(tmp_path / "state", replaced={"law": network(0.0)}).leaf(2.0).y == 6
