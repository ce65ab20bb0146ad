"""Writing an output so that nothing is ever lost."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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
    if not target.exists():
        return
    if not target.is_file():
        raise SurefootError(f"{target} is not an ordinary file; give a file name for the output")
    if any(source and Path(source).exists() and target.samefile(source) for source in inputs):
        raise SurefootError(f"{target} is an input and would be overwritten; name another output")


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
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise SurefootError(f"{path}: cannot write: {error.strerror or error}") from error
    finally:
        scratch.unlink(missing_ok=True)
