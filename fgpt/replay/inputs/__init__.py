"""The values that calls are made with."""
