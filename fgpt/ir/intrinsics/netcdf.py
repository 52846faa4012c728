"""The constants and calls of netCDF's two Fortran interfaces. `libraries.py` explains how a call is written."""

# Each is known as nf90_NAME and as nf_NAME.
INTEGERS = """
    byte=1 int1=1 char=2 short=3 int2=3 int=4 int4=4 float=5 real=5 real4=5 double=6 real8=6 ubyte=7 ushort=8 uint=9
    int64=10 uint64=11 string=12 vlen=13 opaque=14 enum=15 compound=16
    nowrite=0 write=1 clobber=0 noclobber=4 diskless=8 mmap=16 64bit_data=32 cdf5=32 classic_model=256 64bit_offset=512
    lock=1024 share=2048 netcdf4=4096 hdf5=4096 mpiio=8192 mpiposix=16384 fill=0 nofill=256 sizehint_default=0
    align_chunk=-1 format_classic=1 format_64bit=2 format_64bit_offset=2 format_netcdf4=3 format_netcdf4_classic=4
    format_64bit_data=5 format_cdf5=5 unlimited=0 global=0 max_name=256 max_dims=1024 max_var_dims=1024 max_attrs=8192
    max_vars=8192 chunked=0 contiguous=1 compact=2 noshuffle=0 shuffle=1 nochecksum=0 fletcher32=1 endian_native=0
    endian_little=1 endian_big=2 independent=0 collective=1 fatal=1 verbose=2
    fill_int=-2147483647 fill_ubyte=255 fill_ushort=65535
    noerr=0 ebadid=-33 eexist=-35 einval=-36 eperm=-37 enotindefine=-38 eindefine=-39 einvalcoords=-40 emaxdims=-41
    enameinuse=-42 enotatt=-43 emaxatts=-44 ebadtype=-45 ebaddim=-46 eunlimpos=-47 emaxvars=-48 enotvar=-49 eglobal=-50
    enotnc=-51 ests=-52 emaxname=-53 eunlimit=-54 enorecvars=-55 echar=-56 eedge=-57 estride=-58 ebadname=-59 erange=-60
    enomem=-61 evarsize=-62 edimsize=-63 etrunc=-64 eio=-68 ehdferr=-101 ecantread=-102 ecantwrite=-103 ecantcreate=-104
    enotnc4=-111 estrictnc3=-112 enotnc3=-113 enopar=-114 ebadgrpid=-116 elatefill=-122 elatedef=-123 enogrp=-125
    ebadchunk=-127 enotbuilt=-128
"""
KINDS = "onebyteint=1 twobyteint=2 fourbyteint=4 eightbyteint=8 fourbytereal=4 eightbytereal=8"  # of `typesizes`
# The header has default integers for the two short kinds.
FILLS = {
    "real(4)": ("float real real4", "9.9692099683868690e36_4"),
    "real(8)": ("double real8", "9.9692099683868690e36_8"),
    "integer(1)": ("byte int1", "-127"),
    "integer(2)": ("short int2", "-32767"),
}

_SLAB = "start?:I1 count?:I1 stride?:I1 map?:I1"
_TUNING = "cache_size? cache_nelems? cache_preemption?:IR0 comm? info?"  # with one rank, these change no result
NF90 = {
    "open": f"path:S0 mode >ncid >chunksize? {_TUNING}",
    "create": f"path:S0 cmode >ncid initialsize? >chunksize? {_TUNING}",
    "open_par": "path:S0 cmode comm info >ncid",
    "create_par": "path:S0 cmode comm info >ncid",
    "var_par_access": "ncid varid access",
    "close": "ncid",
    "sync": "ncid",
    "abort": "ncid",
    "redef": "ncid",
    "enddef": "ncid h_minfree? v_align? v_minfree? r_align?",
    "set_fill": "ncid fillmode >old_mode",
    "inquire": "ncid <ndimensions? <nvariables? <nattributes? <unlimiteddimid? <formatnum?",
    "def_grp": "parent_ncid name:S0 >new_ncid",
    "inq_ncid": "ncid name:S0 >grp_ncid",
    "inq_grp_ncid": "ncid name:S0 >grpid",
    "def_dim": "ncid name:S0 len >dimid",
    "inq_dimid": "ncid name:S0 >dimid",
    "inquire_dimension": "ncid dimid <name?:S0 <len?",
    "rename_dim": "ncid dimid name:S0",
    "def_var": "ncid name:S0 xtype dimids?:I >varid contiguous?:L0 chunksizes?:I deflate_level? shuffle?:L0",
    "def_var_chunking": "ncid varid contiguous chunksizes:I1",
    "def_var_deflate": "ncid varid shuffle deflate deflate_level",
    "def_var_fill": "ncid varid no_fill fill:IR0",
    "inq_varid": "ncid name:S0 >varid",
    "inquire_variable": "ncid varid <name?:S0 <xtype? <ndims? <dimids?:I1 <natts?",
    "rename_var": "ncid varid newname:S0",
    "put_var": f"ncid varid values:IRS {_SLAB}",
    "get_var": f"ncid varid <values:IRS {_SLAB}",
    "put_att": "ncid varid name:S0 values:IRS",
    "get_att": "ncid varid name:S0 <values:IRS",
    "inquire_attribute": "ncid varid name:S0 <xtype? <len? <attnum?",
    "inq_attname": "ncid varid attnum <name:S0",
    "rename_att": "ncid varid curname:S0 newname:S0",
    "del_att": "ncid varid name:S0",
    "copy_att": "ncid_in varid_in name:S0 ncid_out varid_out",
}

# The calls of the older interface that do the same as their namesakes.
SHARED = """open create close sync abort redef enddef set_fill def_grp inq_ncid inq_grp_ncid def_dim inq_dimid
    rename_dim def_var_chunking def_var_deflate def_var_fill inq_varid rename_var inq_attname rename_att del_att
    copy_att open_par create_par var_par_access"""
NF = {
    "inq": "ncid <ndims <nvars <ngatts <unlimdimid",
    **{f"inq_{what}": f"ncid <{what}" for what in ("ndims", "nvars", "natts", "unlimdim", "format")},
    "inq_dim": "ncid dimid <name:S0 <len",
    "inq_dimname": "ncid dimid <name:S0",
    "inq_dimlen": "ncid dimid <len",
    "def_var": "ncid name:S0 xtype ndims dimids:I >varid",
    "inq_var": "ncid varid <name:S0 <xtype <ndims <dimids:I <natts",
    "inq_varname": "ncid varid <name:S0",
    "inq_vardimid": "ncid varid <dimids:I",
    **{f"inq_var{what}": f"ncid varid <{what}" for what in ("type", "ndims", "natts")},
    "inq_att": "ncid varid name:S0 <xtype <len",
    **{f"inq_att{what}": f"ncid varid name:S0 <{what}" for what in ("type", "len", "id")},
    "put_att_text": "ncid varid name:S0 len values:S",
}
# These have a name for each type of `values`, which ends in one of SUFFIXES.
_PLACES = {"var": "", "var1": "index:I", "vara": "start:I count:I", "vars": "start:I count:I stride:I"}
TYPED = {
    **{f"get_{form}": f"ncid varid {place} <values:IRS" for form, place in _PLACES.items()},
    **{f"put_{form}": f"ncid varid {place} values:IRS" for form, place in _PLACES.items()},
    "get_att": "ncid varid name:S0 <values:IRS",
    "put_att": "ncid varid name:S0 xtype len values:IR",
}
SUFFIXES = {
    "text": ("character", 1),
    "int1": ("integer", 1),
    "int2": ("integer", 2),
    "int": ("integer", 4),
    "int64": ("integer", 8),
    "real": ("real", 4),
    "double": ("real", 8),
}
