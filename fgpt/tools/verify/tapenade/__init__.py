"""`fgpt verify --to tapenade --gradients`: the real Tapenade's derivatives against differences, each other and JAX."""
