"""The Makefile of a whole model whose sources were instrumented."""

import os

from fgpt.replay.drivers import gfortran
from fgpt.replay.instrument.workspace import Folder, Workspace, support_flags, with_makefile


def whole_model(workspace: Workspace, made: Folder, purpose: str) -> dict[str, str | bytes]:
    options = workspace.tree.options
    long = any(len(line) > 132 for text in made.files.values() for line in text.splitlines())
    more = ["-ffree-line-length-none"] * long
    if workspace.missing and options.module_dirs:  # the build has them compiled
        more += ["-I.", *(f"-I{folder.absolute()}" for folder in options.module_dirs if folder.is_dir())]
    made.flags = {name: gfortran.spelled(flags + more) for name, flags in made.flags.items()}
    links = [*options.libraries, *gfortran.run_paths(options.libraries)]
    compiler = gfortran.command() if os.environ.get("FC", "").strip() else []
    flags = gfortran.spelled(support_flags(options) + more)
    return with_makefile(made, purpose, workspace.program, flags, links, compiler)
