"""Where the package keeps Ferry's install, for building programs and libraries against it."""

from importlib.util import find_spec
from pathlib import Path


def prefix() -> Path:
    """The folder that holds bin, include and lib, as CMAKE_PREFIX_PATH takes it."""
    # An editable install leaves the modules in the checkout, apart from all that is built.
    extension = find_spec("ferry._native")
    if extension is None or extension.origin is None:
        raise ImportError(
            "this copy of ferry has not been built; run `pip install .` in its checkout"
        )
    return Path(extension.origin).parent


def include_dir() -> Path:
    """The folder of shmem.h and Ferry's other headers."""
    return prefix() / "include"


def library_dir() -> Path:
    """The folder to link -lferry from, and to name in the run path."""
    return prefix() / "lib"
