import ast
import io
import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from fgpt.backends.names import class_name, fortran_name, python_name
from fgpt.backends.python import literals
from fgpt.ir import nodes as n

HOSTILE = ['"""', '"', "\\", 'a\\"', "\n", "\r", "\0", "\x0c", "\u2028", "é", "'''", "coding: utf-7", "{x}", "\\N{"]
TEXTS = ["".join(parts) for parts in itertools.product(HOSTILE, ["", "import os"], HOSTILE)]


def read(source, files=None):
    def table(name):
        return np.load(io.BytesIO(files[f"_data/{name}.npy"]))

    ft = SimpleNamespace(f32=np.float32, i8=np.int8, i64=np.int64, c64=np.complex64, table=table)
    return eval(source, {"np": np, "ft": ft})


@pytest.mark.parametrize("type", [n.REAL4, n.REAL8])
def test_reals_read_back_exactly(type):
    dtype = literals.dtype(type)
    values = np.frombuffer(np.random.default_rng(0).bytes(2000 * dtype.itemsize), dtype)
    limits = np.finfo(dtype)
    for value in [*values[~np.isnan(values)], -0.0, np.inf, -np.inf, limits.max, limits.smallest_subnormal]:
        assert np.asarray(read(literals.literal(value, type))).tobytes() == dtype.type(value).tobytes()


def test_other_kinds_keep_their_dtype():
    assert literals.literal(np.float32(0.1), n.REAL4) == "ft.f32(0.1)"
    assert read(literals.literal(-(2**63), n.INTEGER8)) == np.int64(-(2**63))
    assert read(literals.literal(np.complex64(0.1 - 2j), n.Type(n.Base.COMPLEX, 4))) == np.complex64(0.1 - 2j)


def test_text_stays_text():
    for text in TEXTS:
        assert ast.literal_eval(literals.string(text)) == text
        source = f"{literals.comment(text)}\n{literals.docstring(text)}\n"
        (only,) = ast.parse(source.encode()).body
        assert isinstance(only.value, ast.Constant)
    assert ast.literal_eval(literals.docstring("caf\xe9 coding: latin-1").encode().decode()).startswith("caf\xe9")


@pytest.mark.parametrize("shape", [(0, 2), (2, 3), (20, 30)])
def test_tables_reverse_their_axes(shape):
    tables, values = literals.Tables(), np.random.default_rng(0).normal(size=shape).astype(np.float32)
    got = read(tables.source(values, n.REAL4, "../a b"), tables.files)
    np.testing.assert_array_equal(got, values.T, strict=True)
    assert len(tables.files) == (values.size > literals.INLINE_LIMIT)
    assert not any(".." in name for name in tables.files)


def test_a_uniform_table_is_short_but_signed_zeros_differ():
    tables = literals.Tables()
    assert tables.source(np.full((90, 2), 1.5), n.REAL8) == "np.full((2, 90), 1.5, np.float64)"
    assert np.signbit(read(tables.source([0.0, 0.0, 0.0, -0.0], n.REAL8))).tolist() == [False, False, False, True]


def test_different_names_stay_different():
    names = ["lambda", "lambda_", "model", "model_", "x", "x_", "a_b", "ab", "a__b", "a_1", "a1", "none", "none_"]
    assert len({python_name(name) for name in names}) == len({class_name(name) for name in names}) == len(names)
    assert [fortran_name(python_name(name)) for name in names] == names
    assert (python_name("lambda"), python_name("np"), class_name("soil_layer")) == ("lambda_", "np", "SoilLayer")
