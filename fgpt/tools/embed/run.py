"""Writes the folder: the sources with their calls of JAX, the JAX package, and the bridge between them."""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fgpt import output
from fgpt.backends.python.package import package
from fgpt.backends.python.translate import translate
from fgpt.frontend.fortran.load import load
from fgpt.frontend.source.files import require_apart
from fgpt.frontend.source.tree import SourceTree
from fgpt.ir.errors import NOWHERE, refuse
from fgpt.ir.intrinsics import libraries
from fgpt.options import Options
from fgpt.replay.drivers.whole import whole_model
from fgpt.replay.instrument.entries import check_entries, read_extents
from fgpt.replay.instrument.workspace import Workspace, for_make
from fgpt.replay.templating import render
from fgpt.replay.variables import Variables
from fgpt.tools.embed import limits
from fgpt.tools.embed.counters import counters
from fgpt.tools.embed.lending import Lender
from fgpt.tools.embed.plan import PACKAGE, Plan


def embed(options: Options, folder: Path, extent: Sequence[str] = (), force: bool = False) -> dict[str, str | bytes]:
    """Each `extent` is NAME=EXPRESSION: the last upper bound of an assumed-size argument."""
    if not options.entries:
        raise refuse(NOWHERE, "no entry to embed", "Pass --entry NAME, or set `entry` in fgpt.toml.")
    variables, tree = Variables.with_static_locals(load(options), options.save_locals), SourceTree(options)
    extents, workspace = read_extents(extent), Workspace(tree, tree.files)
    workspace.libraries.update(libraries.used(variables.program))
    check_entries(variables, workspace, extents, "embed")
    limits.check_program(variables, workspace)
    # Each of these gets a program of its own, since passes change symbols.
    options = replace(options, dynamic=(*options.dynamic, *counters(load(options), workspace, options)))
    translation = translate(load(options), "jax", options)
    plan = Plan(variables, translation)
    limits.check_translation(plan, extents)

    made = Lender(workspace, plan, extents).folder(template="bridge.f90")
    files = whole_model(workspace, made, "The model, with entries that call JAX.")
    python = for_make([sys.executable])
    files["Makefile"] = render("bridge.mk", python=python, program=workspace.program, rest=files["Makefile"])
    files["bridge.c"] = render("bridge.c", channels=len(plan.channels))
    generated = package(translation, options)
    files |= {f"{PACKAGE}/{name}": text for name, text in generated.items()}
    files |= {f"fgpt_bridge/{path.name}": path.read_text() for path in Path(__file__).with_name("bridge").glob("*.py")}
    files["fgpt_bridge/plan.json"] = json.dumps(plan.as_json("_runtime/io/files.py" in generated), indent=1) + "\n"
    require_apart(files, folder, options.sources)
    output.write(files, folder, force, sources=[*tree.files, *(p for file in tree.files for p in tree.included(file))])
    return files
