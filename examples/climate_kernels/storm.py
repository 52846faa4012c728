"""Six hours of heavy rain on three soil columns, and how the runoff depends on the soil. Uses only generated code."""

import jax
import jax.numpy as jnp
import soil_jax

DT, STEPS, LAYERS = 600.0, 36, 12
START = jnp.array([0.20, 0.30, 0.42])  # water content of the dry, moist and wet column
RAIN = jnp.full(3, 30e-3 / 3600)  # 30 mm an hour


def storm(model):
    """Millimetres of runoff from each column, and the water content at the end."""

    def step(theta, _):
        out = model.soil_step(dt=DT, rain=RAIN, demand=jnp.zeros(3), theta=theta)
        return out.theta, 1000 * DT * out.runoff

    theta, runoff = jax.lax.scan(step, jnp.tile(START[:, None], LAYERS), length=STEPS)
    return runoff.sum(axis=0), theta


model = soil_jax.Model().soil_init(nlayers=LAYERS).model
runoff, theta = storm(model)
for before, after, lost in zip(START, theta[:, 0], runoff, strict=True):
    print(f"top layer {before:.3f} -> {after:.3f}, runoff {lost:6.2f} mm")

gradient = jax.grad(lambda model: storm(model)[0].mean(), allow_int=True)(model)
for name in ("k_sat", "theta_sat", "psi_sat", "bexp"):
    effect = 0.01 * getattr(model.soil_hydraulics, name) * getattr(gradient.soil_hydraulics, name)
    print(f"1% more {name:9} changes the mean runoff by {effect:+.3f} mm")
