"""Run-time support, copied into each generated package as `_runtime` and known there as `ft`.

This file lists, by module, the names that generated code may use. A package gets a file of imports in its place, and
of the other files only the definitions that it needs. A statement that defines nothing, or only a private name that
nothing uses, is there for its effect: it comes whenever anything of its file does.

Imports stand at the top of a file. They are relative, or of the standard library, NumPy and, in `jax/`, JAX. An
optional library is imported by the function that needs it.
"""

NUMPY = {
    "arrays.faults": "fail_if has_no_value no_value or_nan run_on",
    "arrays.lanes": "Parts broadcast conforming filled full part set_part take_parts vector zeros",
    "arrays.subscripts": "safe safe_at through",
    "arrays.views": "unview view",
    "intrinsics.bits": """bge bgt ble blt btest dshiftl dshiftr iand ibclr ibits ibset ieor ior ishft ishftc leadz maskl
        maskr merge_bits not_ popcnt poppar shifta shiftl shiftr trailz""",
    "intrinsics.casts": "c64 c128 f32 f64 i8 i16 i32 i64",
    "intrinsics.elementary": """acos acosd acosh asin asind asinh atan atan2 atan2d atand atanh cos cosd cosh exp hypot
        log log10 sin sind sinh sqrt tan tand tanh""",
    "intrinsics.numeric": """abs anint cdiv ceiling cmplx cmul dim exponent floor fraction idiv ipow max min mod modulo
        nearest nint power rrspacing scale selected_int_kind selected_real_kind set_exponent sign spacing""",
    "intrinsics.rearranging": "cshift eoshift matmul merge pack reshape spread transfer transpose unpack",
    "intrinsics.reductions": """all any count dot_product findloc iall iany iparity maxloc maxval minloc minval norm2
        parity product sum""",
    "intrinsics.special": """bessel_j0 bessel_j1 bessel_jn bessel_y0 bessel_y1 bessel_yn erf erfc erfc_scaled gamma
        log_gamma""",
    "intrinsics.strings": """achar adjustl adjustr char compare concat iachar ichar index len len_trim lengths lge lgt
        lle llt pad repeat scan_ selected_char_kind set_substring substring trim verify""",
    "intrinsics.system": "cpu_time date_and_time mvbits random_number random_seed system_clock",
    "io.files": "file",
    "io.transfer": "Lanes Transfer first_point first_value write write_where written",
    "libraries.mpi": "mpi_get_processor_name mpi_wtick mpi_wtime",
    "libraries.netcdf": """nf90_abort nf90_close nf90_copy_att nf90_create nf90_def_dim nf90_def_grp nf90_def_var
        nf90_def_var_chunking nf90_def_var_deflate nf90_def_var_fill nf90_del_att nf90_enddef nf90_get_att nf90_get_var
        nf90_inq_attname nf90_inq_dimid nf90_inq_grp_ncid nf90_inq_ncid nf90_inq_varid nf90_inquire
        nf90_inquire_attribute nf90_inquire_dimension nf90_inquire_variable nf90_open nf90_put_att nf90_put_var
        nf90_redef nf90_rename_att nf90_rename_dim nf90_rename_var nf90_set_fill nf90_strerror nf90_sync nf_def_var
        nf_get_att nf_get_var nf_get_var1 nf_get_vara nf_get_vars nf_inq nf_inq_att nf_inq_attid nf_inq_attlen
        nf_inq_atttype nf_inq_dim nf_inq_dimlen nf_inq_dimname nf_inq_format nf_inq_natts nf_inq_ndims nf_inq_nvars
        nf_inq_unlimdim nf_inq_var nf_inq_vardimid nf_inq_varname nf_inq_varnatts nf_inq_varndims nf_inq_vartype
        nf_put_att nf_put_att_text nf_put_var nf_put_var1 nf_put_vara nf_put_vars nf90_create_par nf90_open_par
        nf90_inq_libvers nf90_var_par_access""",
    "model.boundary": "Boundary",
    "model.entry": "REQUIRED Entry",
    "model.generic": "add_generics",
    "model.labels": "ToXarray",
    "model.records": "Model public",
    "model.saving": "StateFiles",
    "model.variants": "variant",
    "model.replacement": "call_replacement",
    "model.stop": "FortranStop",
    "model.variables": "Array Callable Record Variable copy table",
}

# A JAX package has these besides. They take the place of their namesakes above.
JAX = {
    "jax.arrays.lanes": "at_each_point broadcast full zeros",
    "jax.arrays.subscripts": "or_nan run_on safe safe_at",
    "jax.arrays.views": "unview view",
    "jax.derivatives.smoothing": "smoothed",
    "jax.derivatives.underivable": "underivable",
    "jax.intrinsics.numeric": """abs acos acosd acosh asin asind asinh atan atan2 atan2d atanh cdiv cmplx cmul cos cosh
        exp hypot idiv log log10 nearest power sin sinh sqrt tan tanh""",
    "jax.intrinsics.reductions": "dot_product maxval minval norm2 product sum",
    "jax.intrinsics.special": """bessel_j0 bessel_j1 bessel_jn bessel_y0 bessel_y1 bessel_yn erf erfc erfc_scaled gamma
        log_gamma""",
    "jax.intrinsics.strings": """achar adjustl adjustr as_text char compare concat iachar ichar index is_allocated
        len_trim lengths lge lgt lle llt merge pad repeat scan_ set_substring substring trim verify with_room""",
    "jax.intrinsics.system": "random_number random_seed",
    "jax.intrinsics.transfer": "transfer",
    "jax.io.host_calls": "io_on_host on_host",
    "jax.io.statements": "Transfer file hold_exit hold_output hold_stop now release_output write write_where",
    "jax.io.strings": "stop_message text_on_host unknown_text written",
    "jax.loops.control": "iterate when",
    "jax.loops.fixed_point": "FixedPoint",
    "jax.loops.scan": "scan slices",
    "jax.loops.search": "Root",
    "jax.model.boundary": "Boundary",
    "jax.model.entry": "Entry InNumpy",
    "jax.model.saving": "StateFiles",
    "jax.model.strings": "StringEntry",
    "jax.model.trees": "real_variables",
    "jax.operations.checks": "watch",
    "jax.operations.hooks": "unprepared",
    "jax.operations.indexing": "at take",
    "jax.operations.stop": "RUNNING fail_if hold_faults release_faults running stop",
    "jax.operations.text": "by_letter",
}

# The NumPy part of a JAX package draws from the model's generator too.
NUMPY_IN_JAX = dict.fromkeys(("random_number", "random_seed"), "jax.intrinsics.system")

# Every package has these: its own files, the tools and the user docs count on them.
ALWAYS = "Array Boundary Callable Entry FortranStop Model REQUIRED Record ToXarray Variable public real_variables"

# Modules of JAX packages that nothing imports. Each comes if the copied code has one of these words.
PLUG_INS = {"jax.cpu.tuning": "Entry", "jax.cpu.loops": "while_loop call_replacement", "jax.cpu.stencils": "_Index"}
PLUG_INS |= {"jax.gpu.sweeps": "Sweep", "jax.gpu.iterations": "repeat any_active", "jax.gpu.sums": "OrderedSum"}
PLUG_INS |= {"jax.gpu.scatters": "LastWins"}


def exports(target: str) -> dict[str, str]:
    """The module that defines each name of `ft`, in a package for this target."""
    tables = [NUMPY, JAX] if target == "jax" else [NUMPY]
    return {name: module for table in tables for module, names in table.items() for name in names.split()}
