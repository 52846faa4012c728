"""Names that are legal in Fortran and not yet in use."""

import re

MAX_NAME = 63
HEADERS = {"netcdf.inc": "netcdf_inc", "mpif.h": "mpif_h"}  # included files that fgpt supplies, each as a module


def legal(name: str) -> str:
    name = re.sub(r"[^a-z0-9_]+", "_", name.lower()).lstrip("_")
    return (name if name[:1].isalpha() else f"v{name}")[:MAX_NAME]


def fresh(name: str, taken: set[str]) -> str:
    """`name`, or it with a number, as a legal name that is then added to `taken`."""
    choice = base = legal(name)
    count = 1
    while choice in taken:
        count += 1
        choice = f"{base[: MAX_NAME - len(str(count)) - 1]}_{count}"
    taken.add(choice)
    return choice
