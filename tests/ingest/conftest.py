import gzip
import zipfile
from xml.sax.saxutils import escape

import numpy as np
import pytest

SCHEMAS = "http://schemas.openxmlformats.org"
RELATIONS = f"{SCHEMAS}/officeDocument/2006/relationships"


@pytest.fixture
def file(tmp_path):
    """Write text, with `/` between spaces standing for a line break, and return its path."""

    def write(text, name="visits.csv", encoding="utf-8"):
        data = text.replace(" / ", "\n").encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    """Write the least xlsx file that holds these sheets, each a list of rows. # starts an error."""

    def cell(value, reference):
        if isinstance(value, str) and value.startswith("#"):
            return f'<c r="{reference}" t="e"><v>{value}</v></c>'
        if isinstance(value, str):
            return f'<c r="{reference}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        kind = "b" if isinstance(value, bool) else "n"
        return "" if value is None else f'<c r="{reference}" t="{kind}"><v>{value + 0}</v></c>'

    def relations(targets):
        items = (
            f'<Relationship Id="r{n}" Type="{RELATIONS}/{k}" Target="{t}"/>'
            for n, (k, t) in enumerate(targets)
        )
        return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{"".join(items)}</Relationships>'

    def write(**sheets):
        with zipfile.ZipFile(tmp_path / "visits.xlsx", "w") as book:
            listed = "".join(f'<sheet name="{name}" r:id="r{n}"/>' for n, name in enumerate(sheets))
            book.writestr("_rels/.rels", relations([("officeDocument", "xl/workbook.xml")]))
            book.writestr(
                "xl/workbook.xml", f'<workbook xmlns:r="{RELATIONS}"><sheets>{listed}</sheets></workbook>'
            )
            book.writestr(
                "xl/_rels/workbook.xml.rels", relations(("worksheet", f"worksheets/{n}.xml") for n in sheets)
            )
            for name, rows in sheets.items():
                body = "".join(
                    f'<row r="{r}">{"".join(cell(v, f"{chr(65 + c)}{r}") for c, v in enumerate(row))}</row>'
                    for r, row in enumerate(rows, 1)
                )
                book.writestr(
                    f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
                )
        return tmp_path / "visits.xlsx"

    return write


@pytest.fixture(scope="session")
def contents():
    """All that a log says, in a form that compares with ==."""

    def of(log):
        arrays = (
            log.offsets,
            log.state,
            log.action,
            log.reward,
            log.next_state,
            log.episode_key,
            log.start_time,
        )
        labels = [(type(action), action) for action in log.actions]
        values = repr(log.states.values.tolist())
        return [
            log.states.columns,
            values,
            log.states.keys.tolist(),
            labels,
            *(np.asarray(a).tolist() for a in arrays),
        ]

    return of
