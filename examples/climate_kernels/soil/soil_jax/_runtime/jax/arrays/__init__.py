"""The JAX forms of `arrays`."""
