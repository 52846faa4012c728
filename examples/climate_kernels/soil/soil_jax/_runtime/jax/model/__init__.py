"""The JAX `Model`: an immutable pytree with jitted methods."""
