"""`fgpt embed`: a model whose entries call their JAX versions."""
