"""A digest of each procedure and module. Snapshots carry them, to tell later what has changed since the capture."""

from __future__ import annotations

import hashlib

from fgpt.ir import nodes as n
from fgpt.replay.instrument.workspace import Workspace


def digests(workspace: Workspace, program: n.Program) -> dict[str, str]:
    """Comments, layout and letter case do not count. Of a module, only the declarations do."""
    found = {}
    for key, _, unit in workspace.units():
        if key in program.procedures or key in program.modules:
            texts = (f"{s.label}{''.join(s.text.lower().split())}" for s in (unit.header, *unit.statements))
            found[key] = hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]
    return found
