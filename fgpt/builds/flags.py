"""What the flags of gfortran, flang and Intel's and NVIDIA's compilers mean for a translation."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fgpt.builds.commands import Command, Unexpanded, text_of, words_of

LONGEST_LINE = 10_000


def _any(text: str) -> re.Pattern[str]:
    return re.compile("|".join(text.split()))


# A flag whose value is the next word is joined to it with `=`, and compared in that form.
_WITH_VALUE = _any("""
    -[DUIJLlox] -M[FTQ] -module(-dir)? -isystem -idirafter -iquote -include -imacros -isysroot -arch -target -Xlinker
    -Xflang -mllvm -rpath -framework -fintrinsic-modules-path -(real|integer|double)-size -convert -assume -fp-model
    -diag-(disable|enable|error|warning) -tp --param -dumpbase(-ext)? -dumpdir -names -init -gen-dep -ccdefault
""")
# These take the next word only if it is one of these.
_PERHAPS_WITH_VALUE = {
    "-extend-source": "72|80|132",
    "-heap-arrays": r"\d+",
    "-stand": r"f\d\d|none",
    **dict.fromkeys(("-check", "-warn", "-debug", "-align", "-fpscomp", "-reentrancy"), r"[a-z][\w,-]*"),
}

# The settings of each flag, by the fields of `Options`.
_MEANINGS: dict[str, dict[str, Any]] = {
    "-cpp -fpp -M(preprocess|cpp)": {"cpp": True},
    "-nocpp -nofpp -fpreprocessed": {"cpp": False},
    "-ffree-form -free -FR -nofixed -Mfree(form)? -Mnofixed": {"free_form": True},
    "-ffixed-form -fixed -FI -nofree -Mfixed -Mnofree(form)?": {"free_form": False},
    "-x=f95": {"cpp": False},
    "-x=f95-cpp-input": {"cpp": True},
    "-x=f77": {"cpp": False, "free_form": False},
    "-x=f77-cpp-input": {"cpp": True, "free_form": False},
    "-ffixed-line-length[-=](none|0)": {"fixed_line_length": LONGEST_LINE},
    "-extend-source -Mextend": {"fixed_line_length": 132},
    "-noextend-source": {"fixed_line_length": 72},
    "-fdefault-real-8": {"default_real": 8, "promotes_double": True},
    "-r8 -real-size=64 -autodouble -Mr8": {"default_real": 8},
    "-fno-default-real-8 -r4 -real-size=32 -Mnor8": {"default_real": 4, "promotes_double": False},
    "-fdefault-double-8": {"keeps_double": True},
    "-fdefault-integer-8 -i8 -integer-size=64 -Mi8": {"default_integer": 8},
    "-fno-default-integer-8 -i4 -integer-size=32 -Mi4 -Mnoi8": {"default_integer": 4},
    "-fno-automatic -fmax-stack-var-size=0 -save -noauto(matic)? -Msave": {"save_locals": True},
    "-fautomatic -nosave -auto(matic|-scalar)? -Mnosave": {"save_locals": False},
    # Zeroing more locals than the build does changes only values that it leaves undefined.
    r"-finit-(local-zero|real=zero|integer=0|logical=false) -zero -init=(\w+,)*zero(,\w+)*": {"zero_locals": True},
    "-nozero -init=nozero": {"zero_locals": False},
    "-f?convert=(big[-_]endian|swap) -M?byteswapio": {"byte_order": "big"},
    "-f?convert=(little[-_]endian|native)": {"byte_order": "little"},
    "-assume=byterecl -standard-semantics": {"counts_bytes": True},
}
_SETTINGS = [(_any(spellings), settings) for spellings, settings in _MEANINGS.items()]
_LINE_LENGTH = re.compile(r"-(?:ffixed-line-length[-=]|extend-source=|(?=(?:72|80|132)$))(\d{1,9})")

# These give the source a meaning that fgpt cannot give it, if it has such text.
_REFUSED = {
    _any("""
        -fdefault-real-1[06] -freal-.*-real-.* -finteger-4-integer-8 -r16 -i2 -real-size=128 -integer-size=16
        -double-size=128 -onetrip -1 -f66 -Monetrip -fpconstant -Mupcase -include=.* -imacros=.*
        -ffixed-line-length[-=]([1-9]|[1-6][0-9]|7[01])
    """): rb"",
    _any("-fbackslash -assume=bscc -Mnobackslash"): rb"\\",
    _any("-fd-lines-as-code -d-lines -Mdlines"): rb"^d",
    _any("-fno-sign-zero"): rb"sign *\(|write|print",
    _any("-frecord-marker=8 -fmax-subrecord-length=.* -f?convert=.*"): rb"(open|read|write) *\(",
}
_PARALLEL = _any("-[fq]i?openmp(=.*)? -openmp -mp(=.*)? -fopenacc -acc(=.*)?")

# Optimisation, diagnostics, linking, and what only accepts more or fewer programs. At most they change rounding.
_HARMLESS = _any(r"""
    -[cEPCSvwgp] -pg -O.* -W.* -g.* -[lLo]=.* -M[MDPG]* -MMD -M[FTQ]=.* -m(?!p$|odule).* -f(no-)?(PIC|pic|PIE|pie) -pipe
    -std.* -pedantic.* -shared.* -static.* -r?dynamic.* -pthread -traditional.* -nostdinc -undef --?coverage
    -save-temps.* --param.* -arch=.* -target=.* -isysroot=.* --sysroot.* -Xlinker=.* -rpath=.* -framework=.* -dump.*
    -B(static|dynamic)
    -f(no-)?(diagnostics|color-diag|sanitize|check|bounds-check|backtrace|dump|profile|test-coverage|opt-info|lto).*
    -f(no-)?(max-errors|message-length|stack|unroll|inline|tree|loop|graphite|omit-frame|visibility|align|prefetch).*
    -f(no-)?(fast-math|unsafe-math.*|finite-math-only|math-errno|(trapping|rounding|associative|reciprocal)-math)
    -f(no-)?(fp-contract=.*|fpe-.*|protect-parens|signaling-nans|frontend-.*|aggressive-.*|external-blas|blas-.*|wrapv)
    -f(no-)?(implicit-none|range-check|dollar-ok|cray-pointer|allow-.*|(second-)?underscor.*|recursive|common|plt|f2c)
    -f(no-)?(function-sections|data-sections|exceptions|strict-aliasing|cf-protection.*|(file|debug)-prefix-map=.*)
    -f(no-)?(fat-lto-objects|openmp-simd|repack-arrays|vectorize|fp-.*|syntax-only|max-(array|identifier)-.*|offload.*)
    -ffree-line-length.* -fmax-stack-var-size=.* -fcoarray=(none|single) -frecord-marker=4 -frealloc-lhs -fsign-zero
    -fno-backslash -fno-openmp -fd-lines-as-comments -fpad-source -finit-(derived|real=.*|integer=.*) -init=.*
    -(no)?(traceback|check|warn|debug|stand|align|heap-arrays|ftz|fma|ipo?|gen-interfaces|gen-dep|pad)(=.*)?
    -(no-)?(prec-.*|vec.*|ftz|fma|ipo?|wrap-margin|inline.*|heap-arrays|simd) -diag-.* -fp-.* -fpe-?\w+ -fimf-.* -fast.*
    -a?x(?!=)[A-Za-z].* -x=none -q(no-)?(opt|mkl|override|openmp-simd).* -unroll.* -CB -CU -ftrapuv -sox -u
    -implicitnone -recursive -reentrancy=.* -threads -double-size=64 -standard-realloc-lhs -fltconsistency -tp=?.*
    -K(no)?ieee -Ktrap=.*
    -assume=(no)?(buffered_.*|protect_parens|minus0|underscore|2underscores|contiguous_.*|source_include|byterecl)
    -assume=(realloc_lhs|nobscc) -Mallocatable=03 -Mbackslash -gpu=.* -r8intrinsics
    -M(no)?(info|inform|neginfo|bounds|chk|vect|unroll|inline|ipa|flushz|daz|fma|cache_align|large_arrays|dclchk).*
    -M(no)?(recursive|standard|stack_arrays|frame|fprelaxed|lre|pre|prefetch|r8intrinsics|main).*
""")


@dataclass
class Flags:
    """What one command says."""

    inputs: list[str] = field(default_factory=list)  # the words that are no flags
    output: str = ""
    stage: str = "link"  # or "compile", "preprocess", or "scan" for dependencies or syntax alone
    settings: dict[str, Any] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)  # the flag behind each setting
    defines: list[str] = field(default_factory=list)
    include_dirs: list[Path] = field(default_factory=list)
    module_dirs: list[Path] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)  # flags for the linker, with whole paths
    refused: list[str] = field(default_factory=list)
    parallel: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


def read(command: Command, words: Sequence[str]) -> Flags:
    flags = Flags()
    system: list[Path] = []  # searched after those of -I, wherever they stand
    for word in _joined(list(_expanded(command, words))):
        name, _, value = word.partition("=")
        length = _LINE_LENGTH.fullmatch(word)
        if isinstance(word, Unexpanded):
            (flags.refused if name in ("-D", "-U") else flags.unknown).append(word.replace("=", "", len(name) == 2))
        elif not word.startswith("-"):
            flags.inputs.append(word)
            if re.search(r"\.(a|o|so[.\d]*|dylib)$", word):
                flags.libraries.append(str(command.path(word).absolute()))
        elif name in ("-D", "-U"):
            macro = re.split("[=(]", value)[0]
            flags.defines = [old for old in flags.defines if re.split("[=(]", old)[0] != macro]
            flags.defines += [value] * (name == "-D")
            flags.unknown += [f"-U{value}"] * (name == "-U" and value.startswith("__"))  # it stays predefined
        elif name in ("-I", "-iquote", "-isystem", "-idirafter"):
            (flags.include_dirs if name in ("-I", "-iquote") else system).append(command.path(value))
        elif name in ("-J", "-module", "-module-dir", "-fintrinsic-modules-path"):
            flags.module_dirs.append(command.path(value))
        elif name in ("-l", "-L"):
            flags.libraries.append(name + (value if name == "-l" else str(command.path(value).absolute())))
        elif name == "-o":
            flags.output = value
        elif word in ("-M", "-MM", "-fsyntax-only", "-syntax-only"):
            flags.stage = "scan"
        elif word in ("-c", "-S", "-E", "-EP") and flags.stage in ("link", "compile"):
            flags.stage = "preprocess" if word.startswith("-E") else "compile"
        elif settings := next((settings for spelling, settings in _SETTINGS if spelling.fullmatch(word)), None):
            flags.settings |= settings
            flags.spellings |= dict.fromkeys(settings, word)
        elif any(spelling.fullmatch(word) for spelling in _REFUSED):
            flags.refused.append(word)
        elif length:
            flags.settings["fixed_line_length"] = int(length[1])
        elif _PARALLEL.fullmatch(word):
            flags.parallel.append(word)
        elif not _HARMLESS.fullmatch(word):
            flags.unknown.append(word)
    flags.include_dirs += system
    return flags


def may_matter(flag: str, source: bytes) -> bool:
    """Whether a refused flag may change what a file means."""
    sign = next((sign for spelling, sign in _REFUSED.items() if spelling.fullmatch(flag)), b"")
    return bool(re.search(sign + rb"|\binclude\b", source, re.I | re.M))


def _expanded(command: Command, words: Sequence[str], depth: int = 0) -> Iterator[str]:
    """With the words of response files, and those that are handed to the preprocessor."""
    for word in words:
        if isinstance(word, Unexpanded):
            yield word
        elif word.startswith("@") and depth < 8 and command.path(word[1:]).is_file():
            yield from _expanded(command, words_of(text_of(command.path(word[1:]), command.pos)), depth + 1)
        elif word.startswith("@"):
            yield Unexpanded(word)
        else:
            yield from word.split(",")[1:] if word.startswith("-Wp,") else [word]


def _joined(words: list[str]) -> Iterator[str]:
    """Each flag with its value, as NAME=VALUE."""
    words.reverse()
    while words:
        word = words.pop()
        kind = type(word)
        if re.match("-(real|integer|double|extend)_", word):  # Intel's older spelling
            word = word.replace("_", "-", 1)
        optional = _PERHAPS_WITH_VALUE.get(word)
        if words and (_WITH_VALUE.fullmatch(word) or (optional and re.fullmatch(optional, words[-1]))):
            kind, word = type(words[-1]), f"{word}={words.pop()}"
        elif attached := re.fullmatch(r"(-[DUIJLl]|-isystem|-module-dir|-x(?=f\d)|-o(?=.*\.))(.+)", word, re.S):
            word = f"{attached[1]}={attached[2]}"
        if word.startswith("-assume="):
            yield from (f"-assume={each}" for each in word.partition("=")[2].split(","))
        else:
            yield kind(word)
