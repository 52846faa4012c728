"""The pinned source distributions whose Fortran the tests translate. None of their code is run to unpack them.

python tests/corpus.py [NAME...]    unpacks them, all by default, and prints each folder
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("FGPT_CORPUS", Path.home() / ".cache" / "fgpt-corpus"))
_LINES = (Path(__file__).parent / "models" / "packages.txt").read_text().splitlines()
REQUIREMENTS = {line.split("==")[0]: line for line in _LINES}


def package_folder(name):
    """The unpacked distribution, downloaded on first use."""
    folder = CACHE / name
    if not folder.exists():
        _unpack(name, folder)
    return folder


def _unpack(name, folder):
    # pip checks the hash and unpacks, then stops because this environment has no build backend.
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as temporary:
        scratch = Path(temporary)
        subprocess.run([sys.executable, "-m", "venv", scratch / "env"], check=True)
        pip = [scratch / "env/bin/python", "-m", "pip"]
        subprocess.run([*pip, "uninstall", "-y", "setuptools"], capture_output=True)
        (scratch / "requirement.txt").write_text(REQUIREMENTS[name])
        options = f"--no-deps --no-binary {name} --use-pep517 --no-build-isolation --require-hashes --no-clean".split()
        command = [*pip, "download", *options, "-r", "requirement.txt"]
        environment = {**os.environ, "TMPDIR": temporary}
        done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
        unpacked = list(scratch.glob("pip-download-*/*/PKG-INFO"))
        if not unpacked:
            raise RuntimeError(f"could not get {name}: {done.stderr[-400:]}")
        try:
            unpacked[0].parent.rename(folder)
        except OSError:
            if not folder.exists():  # otherwise another test process was quicker
                raise


if __name__ == "__main__":
    for package in sys.argv[1:] or REQUIREMENTS:
        print(package_folder(package))
