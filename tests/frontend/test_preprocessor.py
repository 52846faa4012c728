"""The preprocessor against `gfortran -cpp -E`."""

import pytest
from fuzz_sources import preprocessed

SAME = {
    "concatenation is no comment": "#define A 1\ns = 'a' // 'b' // A\n",
    "strings hide macros": "#define A 1\nx = 'A' // \"A\" + A\n",
    "an apostrophe in a comment": "#define A 1\nx = A ! it's A\ny = A\n",
    "parameters reach into strings": "#define S(x) \"x\" // 'x'\ns = S(abc)\n",
    "comments paste": "#define J(a,b) a/**/b\ncall J(run_,now)()\n",
    "comments over lines": "x = 1 /* one\n#error no\ntwo */ + 2\n",
    "backslash": "#define L 1 + \\\n 2\nx = L\n",
    "arguments over lines": "#define F(a,b) a*b\nx = F(1,\n (2,3))\n",
    "a name without its arguments": "#define F(a) a\nx = F + F (2)\n",
    "rescanning": "#define A B\n#define B C(2)\n#define C(x) x*x\ny = A\n",
    "undef and redefinition": "#define A 1\n#undef A\nx = A\n#define A 2\n#define A 3\nx = A\n",
    "nested conditionals": "#if 0\n#if 1/0\na\n#else\nb\n#endif\n#elif defined(X) || !defined Y\nc\n#else\nd\n#endif\n",
    "arithmetic": "#if -1 < 0u\na\n#endif\n#if 7/-2 == -3 && (1 << 4) == 0x10 && 010 == 8\nb\n#endif\n",
    "predefined": "#if defined(__GFORTRAN__) && __GNUC__ > 4\nx = __LINE__\n#endif\n",
    "case matters": "#define a 1\nx = a + A\n",
    "an indented hash is no directive": " #define A 1\nx = A\n",
    "blanks after the hash": "#  define A 1\n#\n# ifdef A\nx = A\n# endif\n",
    "operators of Fortran": "#define and 1\n#define N 8\nx = a.and.b + 1.0_N + 2N\n",
    "command line": "x = GIVEN + FLAG + CALL(3)\n",
    "includes": '#include "near.h"\n#include <far.h>\n#define H "near.h"\n#include H\nx = NEAR + FAR\n',
}
REFUSED = {
    "error": "#error stop here\n",
    "no endif": "#if 1\nx = 1\n",
    "stray else": "#else\n",
    "two elses": "#if 1\n#else\n#else\n#endif\n",
    "bad condition": "#if 1 +\n#endif\n",
    "division by zero": "#if 1/0\n#endif\n",
    "argument count": "#define F(a) a\nx = F(1, 2)\n",
    "recursion": "#define A A + 1\nx = A\n",
    "open comment": "x = 1 /* never\n",
    "missing include": '#include "absent.h"\n',
    "unknown directive": "#frobnicate\n",
}


def both(folder, text):
    (folder / "inc").mkdir()
    (folder / "near.h").write_text("#define NEAR 1\nnear = 0\n")
    (folder / "inc/far.h").write_text('#include "deeper.h"\n')
    (folder / "inc/deeper.h").write_text("#define FAR 2\n")
    (folder / "a.F90").write_text(text)
    return preprocessed(folder / "a.F90", ("GIVEN=4", "FLAG", "CALL(x)=f(x)"), (folder / "inc",))


@pytest.mark.parametrize("case", SAME)
def test_equals_gfortran(tmp_path, case):
    ours, theirs = both(tmp_path, SAME[case])
    assert theirs and ours == theirs


@pytest.mark.parametrize("case", REFUSED)
def test_refuses_what_gfortran_does(tmp_path, case):
    assert both(tmp_path, REFUSED[case]) == (None, None)


def test_lines_keep_their_numbers(refused):
    text = "#define F(a, b) \\\n a = b\nsubroutine s(x)\n/* a\nb */\n#if 0\n\n#endif\nF(x,\n 1)\nF(x, 'a')\nend\n"
    assert "a.F90:11: error:" in refused({"a.F90": text})


def test_conditionals_are_never_skipped_silently(refused, run):
    files = {"a.f90": "subroutine s(x)\n#ifdef A\nx = 1\n#else\nx = 2\n#endif\nend\n"}
    text = refused(files)
    assert "a.f90:2: error:" in text and "--cpp" in text
    assert run("translate a.f90 --entry s --to fortran --cpp -D A -o out")[0] == 0
