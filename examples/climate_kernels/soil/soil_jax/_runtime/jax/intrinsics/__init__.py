"""The intrinsics whose JAX form differs."""
