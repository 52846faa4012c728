"""Loops and branches on traced values, with their derivatives."""
