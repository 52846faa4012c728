"""Copies the run-time support into a package."""

from __future__ import annotations

from pathlib import Path

from fgpt import runtime


def support(target: str) -> dict[str, str]:
    folder = Path(runtime.__file__).parent
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*.py")]
    files = {f"_runtime/{x}": (folder / x).read_text("utf-8") for x in names if target == "jax" or x[:4] != "jax/"}
    lines = ['"""Run-time support for the translated procedures, which know it as `ft`."""', "", "# ruff: noqa"]
    if target == "jax":
        lines += [
            "import jax",
            "",
            'jax.config.update("jax_enable_x64", True)',
            "del jax",
            "from .jax.cpu import tuning",
        ]
    lines += [f"from .{module} import {name}" for name, module in runtime.exports(target).items()]
    return files | {"_runtime/__init__.py": "\n".join(lines) + "\n"}
