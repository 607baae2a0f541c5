"""The commands that pip installs. Each replaces itself by the program of its name."""

import os
import signal
import sys
from typing import NoReturn

from ferry._paths import prefix


def _execute(name: str) -> NoReturn:
    # Python ignores these two, which the program and its children would inherit.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    program = str(prefix() / "bin" / name)
    os.execv(program, [program, *sys.argv[1:]])


def ferrycc() -> NoReturn:
    _execute("ferrycc")


def ferryrun() -> NoReturn:
    _execute("ferryrun")


def ferry_info() -> NoReturn:
    _execute("ferry-info")
