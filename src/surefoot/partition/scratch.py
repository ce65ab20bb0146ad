"""A private folder for copies of the user's rows, which outlives the process by no way of ending it."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surefoot.core.validation import SurefootError

_JANITOR = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"
"""Its input ends when this process does, even by a signal that cannot be caught."""


def scratch_folder(owner: object) -> Path:
    """Only the user can open it, and it goes when `owner` does."""
    try:
        folder = tempfile.mkdtemp(prefix="surefoot-")
    except OSError as error:
        raise no_room(error) from error
    janitor = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _JANITOR, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of the terminal's signals
    )
    weakref.finalize(owner, _remove, folder, janitor, os.getpid())
    return Path(folder)


def no_room(error: OSError) -> SurefootError:
    return SurefootError(
        f"cannot spill to {tempfile.tempdir or 'the temporary folder'}: {error.strerror}. "
        "Free some room there, or name another folder in TMPDIR"
    )


@contextmanager
def system_errors() -> Iterator[None]:
    """A write that the system refused to DuckDB, as the OSError that Python's own would be."""
    import duckdb

    try:
        yield
    except duckdb.IOException as error:
        # The number is in a record that DuckDB gives only as JSON within the message.
        if not (field := re.search(r'"errno":"(\d+)"', str(error))):
            raise
        raise OSError(int(field[1]), os.strerror(int(field[1]))) from error


def _remove(folder: str, janitor: "subprocess.Popen[bytes]", maker: int) -> None:
    if os.getpid() == maker:  # a forked worker leaves the folder to its parent
        shutil.rmtree(folder, ignore_errors=True)
        janitor.kill()
        janitor.communicate()
