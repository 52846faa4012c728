"""The bodies of procedures."""
