"""The intrinsic modules, with gfortran's values on a 64-bit machine."""

import numpy as np

from fgpt.ir import intrinsics
from fgpt.ir import nodes as n


def _table(text: str) -> dict[str, int]:
    return {item.split("=")[0]: int(item.split("=")[1]) for item in text.split()}


_INTEGERS = {
    "iso_fortran_env": _table(
        """int8=1 int16=2 int32=4 int64=8 real32=4 real64=8 real128=16 input_unit=5 output_unit=6 error_unit=0
        iostat_end=-1 iostat_eor=-2 numeric_storage_size=32 character_storage_size=8 file_storage_size=8
        atomic_int_kind=4 atomic_logical_kind=4 iostat_inquire_internal_unit=5018"""
    ),
    "iso_c_binding": _table(
        """c_int=4 c_short=2 c_long=8 c_long_long=8 c_signed_char=1 c_size_t=8 c_int8_t=1 c_int16_t=2 c_int32_t=4
        c_int64_t=8 c_int_least8_t=1 c_int_least16_t=2 c_int_least32_t=4 c_int_least64_t=8 c_int_fast8_t=1
        c_int_fast16_t=8 c_int_fast32_t=8 c_int_fast64_t=8 c_intmax_t=8 c_intptr_t=8 c_ptrdiff_t=8 c_float=4
        c_double=8 c_long_double=10 c_float128=16 c_float_complex=4 c_double_complex=8 c_long_double_complex=10
        c_bool=1 c_char=1"""
    ),
}
_KINDS = {
    "integer_kinds": [1, 2, 4, 8, 16],
    "logical_kinds": [1, 2, 4, 8, 16],
    "real_kinds": [4, 8, 10, 16],
    "character_kinds": [1, 4],
}
_CHARACTERS = _table(
    """c_null_char=0 c_alert=7 c_backspace=8 c_horizontal_tab=9 c_new_line=10 c_vertical_tab=11 c_form_feed=12
    c_carriage_return=13"""
)
_OTHERS = {
    "iso_fortran_env": "compiler_version compiler_options lock_type event_type team_type",
    "iso_c_binding": "c_ptr c_funptr c_null_ptr c_null_funptr c_loc c_funloc c_f_pointer c_f_procpointer "
    "c_associated c_sizeof",
}
_IEEE = ("ieee_arithmetic", "ieee_exceptions", "ieee_features")
MODULES = (*_INTEGERS, *_IEEE)


def constant(module: str, name: str) -> n.Expr | None:
    if name in _INTEGERS.get(module, ()):
        return n.Literal(_INTEGERS[module][name], n.INTEGER)
    if module in _IEEE and name in intrinsics.IEEE_CLASSES:
        return n.Literal(intrinsics.IEEE_CLASSES[name][0], n.INTEGER)
    if module == "iso_c_binding" and name in _CHARACTERS:
        return n.Literal(chr(_CHARACTERS[name]), n.Type(n.Base.CHARACTER, 1, n.Literal(1, n.INTEGER)))
    return KIND_TABLES.get(name) if module == "iso_fortran_env" else None


KIND_TABLES = {name: n.Table(np.array(kinds, np.int32), n.INTEGER) for name, kinds in _KINDS.items()}


def provides(module: str, name: str) -> bool:
    return name.startswith("ieee_") if module in _IEEE else name in _OTHERS[module].split()
