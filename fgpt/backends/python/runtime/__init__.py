"""Run-time support, copied into each generated package as `_runtime` and known there as `ft`.

These files import only the standard library, NumPy and each other; those named `jax_*` import JAX too, and go
only into JAX packages. A generated `__init__.py` takes the place of this one and gathers each file's `__all__`.
"""
