"""Compares fgpt with gfortran on random programs, and cuts each failing one down to a small probe.

    PYTHONPATH=tests python -m properties.sweep loops|expressions CHECK[,CHECK...] FIRST_SEED END_SEED FOLDER

The checks are those of tests/oracle.py. The probes are written to FOLDER.
"""

import re
import sys
from pathlib import Path

import numpy as np
from oracle import INPUTS, N, Probe, import_package

from .expressions import Expressions
from .loops import Loops
from .programs import shrink

FAMILIES = {"expressions": Expressions, "loops": Loops}


def check(program, targets, tree=None):
    """Each result is compared on its own scale, on three inputs, with the state carried through two calls."""
    probe = Probe(program.text(tree or program.tree), tolerance=1e-9)
    expected = [probe.expected(x) for x in INPUTS]
    for target in targets:
        if target not in program.tolerances:
            probe.check(target)
            continue
        tolerance, fresh = program.tolerances[target], import_package(probe.folder(target)).Model
        for x, both in zip(INPUTS, expected, strict=True):
            model = fresh()
            for argument, y in zip((x, x[::-1]), both, strict=True):
                out = model.probe(n=N, x=argument)
                model = getattr(out, "model", model)
                np.testing.assert_allclose(out.y, y, rtol=tolerance, atol=tolerance, err_msg=target)


def failure(program, target, tree=None):
    """What goes wrong, in words that stay the same as the program shrinks. Empty if nothing does."""
    try:
        check(program, [target], tree)
    except Exception as error:
        message = str(error).strip().split("error: ")[-1].partition("\n")[0].partition("wrong by")[0]
        return f"{type(error).__name__}: {re.sub(r'[0-9]+|`.*?`|[(].*', '', message)[:70]}"
    return ""


def main(family, targets, first, end, folder):
    failures = 0
    for seed in range(int(first), int(end)):
        program = FAMILIES[family](seed)
        for target in targets.split(","):
            if found := failure(program, target):
                failures += 1
                small = shrink(program.tree, lambda tree: failure(program, target, tree) == found)  # noqa: B023
                Path(folder, f"{family}_{seed}_{target}.f90").write_text(program.text(small))
                print(f"{family} {seed} {target}: {found}", flush=True)
                break
    print(f"{failures} failures")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) == 6 else __doc__)
