"""Write what each snippet of docs/guide/example.md prints under it: `python -m tools.worked_example`."""

import io
import re
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "guide" / "example.md"
SNIPPET = re.compile(r"```python\n([^`]*)```\n\n```text\n[^`]*```")


def page():
    """The columns and assumptions that close every result are shown only the first time."""
    names, outputs = {}, []

    def with_output(snippet):
        with redirect_stdout(io.StringIO()) as printed:
            exec(snippet[1], names)
        text = printed.getvalue().rstrip()
        if any("\nColumns:" in earlier for earlier in outputs):
            text = text.partition("\nColumns:")[0] + "\n…"
        outputs.append(text)
        return f"```python\n{snippet[1]}```\n\n```text\n{text}\n```"

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return SNIPPET.sub(with_output, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
