"""Compiles bridge.c for the Python that runs this. The arguments are the C compiler and its flags."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path


def _string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'


def main() -> None:
    folder, libraries = Path(__file__).resolve().parents[1], sysconfig.get_config_var("LIBDIR")
    name = f"python{sysconfig.get_config_var('LDVERSION')}"
    if not any(Path(libraries, f"lib{name}.{suffix}").exists() for suffix in ("so", "dylib")):
        sys.exit(
            f"{sys.executable} has no shared lib{name} in {libraries}. Install its development package, "
            "or pass another Python that has JAX: make PYTHON=..."
        )
    command = [*sys.argv[1:], "-shared", "-fPIC", "-pthread", f"-I{sysconfig.get_path('include')}", "bridge.c"]
    command += [f"-DFGPT_PYTHON={_string(sys.executable)}", f"-DFGPT_FOLDER={_string(str(folder))}"]
    command += [f"-L{libraries}", f"-Wl,-rpath,{libraries}", f"-l{name}", "-lm", "-o", "libfgpt_bridge.so"]
    sys.exit(subprocess.run(command, cwd=folder, check=False).returncode)


if __name__ == "__main__":
    main()
