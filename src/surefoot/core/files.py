"""Writing an output so that nothing is ever lost."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from surefoot.core.validation import SurefootError

PathLike = str | os.PathLike[str]
Inputs = Iterable[PathLike | None]
"""Files that must not be overwritten. None stands for one that was not given."""


def check_output(path: PathLike, inputs: Inputs = ()) -> None:
    """Refuse a `path` that cannot be written, or that is one of `inputs` under any name."""
    target = Path(path)
    if not target.parent.is_dir():
        raise SurefootError(f"{target}: the folder {target.parent} does not exist")
    with _explaining(path):
        tempfile.TemporaryFile(dir=target.resolve().parent).close()
    if not target.exists():
        return
    if not target.is_file():
        raise SurefootError(f"{target} is not an ordinary file; give a file name for the output")
    if any(source and Path(source).exists() and target.samefile(source) for source in inputs):
        raise SurefootError(f"{target} is an input and would be overwritten; name another output")
    if not os.access(target, os.W_OK):
        raise SurefootError(f"{target} is read-only; name another output")


@contextmanager
def claiming(path: PathLike | None, stem: str = "", suffix: str = "", inputs: Inputs = ()) -> Iterator[Path]:
    """Yield an output's name, which no other run can claim until the block ends, however this one ends.

    With no `path` it is the first of `stem`, `stem-2` and so on that is free, or that a stopped run left.
    """
    names = (Path(stem + f"-{number}" * (number > 1) + suffix) for number in count(1))
    for name in names if path is None else [Path(path)]:
        if path is None and _is_taken(name):
            continue
        check_output(name, inputs)
        with _locking(name) as locked:
            # Another run may have finished between the first look and the lock.
            if locked and (path is not None or not _is_taken(name)):
                yield name
                return
    raise SurefootError(f"{path} is being written by another run; wait for it, or name another output")


def stamp_of(path: Path) -> tuple[int, int] | None:
    """It differs once the file has been rewritten or removed."""
    return (found.st_size, found.st_mtime_ns) if path.exists() and (found := path.stat()) else None


def refuse_changed(stamps: dict[Path, tuple[int, int] | None]) -> None:
    for path, stamp in stamps.items():
        if stamp_of(path) != stamp:
            raise SurefootError(
                f"{path} has changed since it was first read; run again, on a file that stays put"
            )


def check_report(path: PathLike, inputs: Inputs = (), outputs: Iterable[Path] = ()) -> None:
    """The suffix lets a browser open it, and keeps a slip from replacing a table or a policy."""
    check_output(path, inputs)
    if any(Path(path).resolve() == output.resolve() for output in outputs):
        raise SurefootError(f"{path} is named for two outputs; give each a name of its own")
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise SurefootError(f"{path}: the report's name must end in .html")


def journal_of(log: Path) -> Path:
    """Where the rows of a growing log wait. It exists only during a run, or after one was interrupted."""
    return log.with_name(log.name + ".journal")


@contextmanager
def replacing(path: PathLike, inputs: Inputs = ()) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block ends well."""
    check_output(path, inputs)
    target = Path(path).resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        with _explaining(path):
            scratch.touch()
            if target.exists():
                shutil.copymode(target, scratch)
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def _explaining(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SurefootError(f"{path}: cannot write: {error.strerror or error}") from error


def _is_taken(name: Path) -> bool:
    return os.path.lexists(name) and not journal_of(name).exists()


@contextmanager
def _locking(path: Path) -> Iterator[bool]:
    """Whether this process got the lock. The system lets go of it when the process ends."""
    target = path.resolve()
    lock = target.with_name(f".{target.name[:200]}.lock")
    with _explaining(path):
        descriptor = _open_locked(lock)
    try:
        yield descriptor is not None
    finally:
        if descriptor is not None:
            if sys.platform != "win32":
                lock.unlink(missing_ok=True)
            os.close(descriptor)


def _open_locked(lock: Path) -> int | None:
    if sys.platform == "win32":
        try:
            return os.open(lock, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
        except FileExistsError:
            return None
    import fcntl

    descriptor = os.open(lock, os.O_CREAT | os.O_RDWR, 0o666)
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.fstat(descriptor).st_nlink:  # or its last holder removed it meanwhile
            return descriptor
    os.close(descriptor)
    return None
