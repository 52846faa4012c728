import functools

import pytest
from oracle import import_package, new_folder

from fgpt.options import Options
from fgpt.translation import translate


@pytest.fixture(scope="session")
def build():
    """Translates Fortran text once for each set of options, and imports it."""

    @functools.cache
    def build(text, entries, target, name="source.f90", replace=(), **options):
        folder = new_folder()
        (folder / name).write_text(text)
        options = Options(sources=(folder / name,), entries=tuple(entries.split()), replace=dict(replace), **options)
        return import_package(translate(options, target, folder / "physics").folder)

    return build


@pytest.fixture(params=["numpy", "jax"])
def target(request):
    return request.param


@pytest.fixture(params=["fortran", "c"])
def layout(request):
    return request.param
