"""Arguments in, exit codes out. Commands import the library only once they run, so that help is instant."""

import gc
import io
import os
import signal
import sys

from surefoot.cli.app import app
from surefoot.core.validation import SurefootError

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141


def run() -> int:
    # After each short product OpenBLAS keeps its threads spinning, on cores that ours could use.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
        # So that scratch files are removed. A signal that nohup has switched off stays off.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    code = main()
    gc.freeze()  # or Python looks through all of Numba for garbage on its way out
    return code


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, result_action="return_value")
        sys.stdout.flush()
    except SystemExit as stop:  # Cyclopts has explained a wrong option, or seen Ctrl-C
        return int(stop.code or 0)
    except BrokenPipeError:
        _drop_output()
        return PIPE_CLOSED
    except OSError as error:
        if not error.filename:
            _drop_output()
        return _fail(f"{error.filename or 'cannot write the output'}: {error.strerror}")
    except MemoryError:
        return _fail("out of memory. Name fewer columns in --state, group the actions, or use fewer episodes")
    except SurefootError as error:
        return _fail(error.for_command)
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # as DuckDB reports Ctrl-C
            raise
        return INTERRUPTED
    return 0


def _fail(message: str) -> int:
    print("error:", "".join(c if c.isprintable() or c == "\n" else "?" for c in message), file=sys.stderr)
    return FAILED


def _drop_output() -> None:
    """Or Python's last flush would complain too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
