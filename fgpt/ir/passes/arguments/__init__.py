"""Rewrites for arguments that share storage with each other, or have another shape than their dummies."""
