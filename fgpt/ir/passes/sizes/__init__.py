"""For JAX, where every shape is known when a call is traced: sizes that the data chooses."""
