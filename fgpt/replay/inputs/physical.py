"""Ranges for inputs that their unit or name shows to be a temperature, a pressure or a humidity."""

import re

from fgpt.ir import nodes as n

# The unit as a comment gives it, the usual names, and values of the lower atmosphere.
_QUANTITIES = (
    (r"K|[Kk]elvin", r"t|t[akv]|t?(?:air|sfc|skin|surf)_?t|t_?(?:air|sfc|skin|surf)|temp\w*|sst", (260.0, 300.0)),
    (r"hPa|mb|mbar", r"\w+_(?:hpa|mb)", (600.0, 1000.0)),
    (r"Pa", r"p|ps|psfc|pmid|pres\w*|prs[il]?", (6e4, 1e5)),
    (r"kg ?/ ?kg|kg kg\^?-1", r"q|qv|qair|shum|hus", (1e-3, 1e-2)),
)


def physical_range(symbol: n.Symbol) -> tuple[float, float] | None:
    if symbol.type.base is not n.Base.REAL:
        return None
    by_unit = (ends for unit, _, ends in _QUANTITIES if re.search(rf"[(\[] *(?:{unit}) *[)\]]", symbol.comment))
    by_name = (ends for _, names, ends in _QUANTITIES if re.fullmatch(names, symbol.name))
    return next(by_unit, None) or next(by_name, None)
