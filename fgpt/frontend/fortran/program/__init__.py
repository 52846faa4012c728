"""From the units of a source tree to one program."""
