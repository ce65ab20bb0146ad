"""Every command and public function on small, usual and ten-times inputs: seconds and peak memory.

python -m benchmarks.scale.width [WORD ...]    only the cases whose names hold one of the words

Commands are whole processes. A function runs in a process of its own, after a small run has loaded the
kernels; its memory is what the call adds. Growth is from the usual input to the one ten times as large.
"""

import re
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

from benchmarks.common import markdown
from benchmarks.processes import SUREFOOT, Run, run

SCALES = {"small": 0.1, "usual": 1, "ten times": 10}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def names():
    from benchmarks.scale.width_cases import COMMANDS, FUNCTIONS

    return COMMANDS, list(FUNCTIONS)


def call(name, scale, folder):
    from benchmarks.scale.width_cases import FUNCTIONS

    FUNCTIONS[name](SCALES["small"], folder)()
    job = FUNCTIONS[name](scale, folder)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = megabytes("VmRSS"), time.perf_counter()
    job()
    return Run(time.perf_counter() - start, max(megabytes("VmHWM") - before, 0), "")


def prepare(scale, folder):
    from benchmarks.scale.width_cases import write_files

    write_files(scale, folder)


def apart(job, *arguments):
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(job, arguments)


def rows(scratch, words):
    commands, functions = apart(names)
    folders = {scale: scratch / str(scale) for scale in SCALES.values()}
    for scale, folder in folders.items():
        folder.mkdir()
        apart(prepare, scale, folder)
    for name in (*commands, *functions):
        if words and not any(word in name for word in words):
            continue
        found = [
            run([*SUREFOOT, *commands[name].format(n=round(1000 * scale)).split()], folder)
            if name in commands
            else apart(call, name, scale, folder)
            for scale, folder in folders.items()
        ]
        cells = {size: f"{one.seconds:.3g} s, {one.megabytes:,.0f} MB" for size, one in zip(SCALES, found)}
        yield {"case": name, **cells, "growth": f"{found[2].seconds / found[1].seconds:.1f}×"}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made:
        markdown(rows(Path(made), sys.argv[1:]))
