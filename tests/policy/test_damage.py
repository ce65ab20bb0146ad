"""A damaged or crafted file gives a clear error, never another policy and never a huge allocation."""

import io
import json
import tracemalloc
import zipfile
from contextlib import suppress

import numpy as np
import pytest

import surefoot
from surefoot import SurefootError
from surefoot.policy.file.archive import HEADER
from tests.policy.keep import FOLDER, KEPT, ROWS, name_of

pytestmark = pytest.mark.filterwarnings("ignore::surefoot.ingest.inference_rows.UnknownLabelWarning")
HUGE = 10**13
ALIKE = ("format-2/fitted", "format-2/tree")
"""They hold nearly the same records as another file."""


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def written(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def npy(shape, dtype="<f8"):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
    return stream.getvalue()


def contents(policy):
    parts = policy.metadata.pack(), policy.pack()
    return [
        (header, {name: (a.shape, a.tobytes()) for name, a in arrays.items()}) for header, arrays in parts
    ]


def test_a_thousand_damaged_files_are_refused_or_the_same(tmp_path):
    random, damaged, refused = np.random.default_rng(0), tmp_path / "damaged.policy", 0
    originals = [(path.read_bytes(), contents(surefoot.load(path))) for path in KEPT]
    for context in range(1000):
        whole, expected = originals[context // 2 % len(originals)]
        data, place = bytearray(whole), random.integers(len(whole))
        if context % 2:
            del data[place:]
        else:
            data[place] ^= 1 << random.integers(8)
        damaged.write_bytes(data)
        try:
            assert contents(surefoot.load(damaged)) == expected
        except SurefootError as error:
            assert str(error).startswith(str(damaged))
            refused += 1
    assert refused > 800


@pytest.mark.parametrize(
    "array", [npy((HUGE, 2)), npy((HUGE, 0)), npy((HUGE,), "|S0"), npy((1,), "|O")], ids=range(4)
)
@pytest.mark.parametrize("name", ["states.npy", "index.npy", "trained_on.npy"])
def test_an_array_cannot_claim_more_than_it_holds(tmp_path, name, array):
    path = written(tmp_path / "crafted.policy", members_of(FOLDER / "tabular.policy") | {name: array})
    with pytest.raises(SurefootError, match=r"claims more than it holds|does not hold numbers"):
        surefoot.load(path)


def test_a_compressed_member_is_not_unpacked(tmp_path):
    members = members_of(FOLDER / "tabular.policy") | {"states.npy": npy((10**6,)) + bytes(8 * 10**6)}
    with pytest.raises(SurefootError, match="larger than the file"):
        surefoot.load(written(tmp_path / "crafted.policy", members, zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header["origin"].update(actions=list(range(200_000))), "more than 1,000 actions"),
        (lambda header: header.update(format=3), "format 3.*upgrade"),
        (lambda header: header.update(kind="other"), "not a Surefoot policy"),
    ],
)
def test_a_header_that_cannot_be_served_is_refused(tmp_path, change, message):
    members = members_of(FOLDER / "tabular.policy")
    change(header := json.loads(members[HEADER]))
    with pytest.raises(SurefootError, match=message):
        surefoot.load(written(tmp_path / "crafted.policy", members | {HEADER: json.dumps(header)}))


def with_one_huge_number(part):
    if isinstance(part, dict):
        yield from (part | {key: new} for key in part for new in with_one_huge_number(part[key]))
    elif isinstance(part, list):
        for place, item in enumerate(part):
            yield from ([*part[:place], new, *part[place + 1 :]] for new in with_one_huge_number(item))
    elif isinstance(part, int):
        yield HUGE


def with_huge_numbers(members):
    yield from ({HEADER: json.dumps(new)} for new in with_one_huge_number(json.loads(members[HEADER])))
    for name in members.keys() - {HEADER}:
        if (array := np.load(io.BytesIO(members[name]))).dtype.kind in "iu":
            yield {name: npy(array.shape, "<i8") + np.full(array.shape, HUGE, "<i8").tobytes()}


@pytest.mark.parametrize("path", [path for path in KEPT if name_of(path) not in ALIKE], ids=name_of)
def test_no_number_in_a_file_asks_for_huge_memory(tmp_path, path):
    members = members_of(path)
    surefoot.load(path).advise(ROWS)
    tracemalloc.start()
    try:
        for change in with_huge_numbers(members):
            with suppress(SurefootError, IndexError):
                surefoot.load(written(tmp_path / "crafted.policy", members | change)).advise(ROWS)
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()
