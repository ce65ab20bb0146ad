"""The policy file: an uncompressed npz with one JSON member. Reading it runs no code."""

import io
import json
import math
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.files import Inputs, PathLike, check_output, replacing
from surefoot.core.validation import SurefootError
from surefoot.ingest.parsing.coding import MAX_ACTIONS
from surefoot.policy.metadata import Arrays, Header

FORMAT = 2
SUFFIX = ".policy"
HEADER = "surefoot.json"
MAX_EMPTY = 1_000_000
"""An empty array holds no bytes to vouch for its other dimensions."""


def check_policy_output(path: PathLike, inputs: Inputs = ()) -> None:
    """A policy replaces only another, so that a slip in its name costs no table."""
    check_output(path, inputs)
    target = Path(path)
    if target.exists() and target.stat().st_size and target.suffix != SUFFIX and not _is_policy(target):
        raise SurefootError(
            f"{path} exists and is not a policy, so it is left alone. The output is a policy file: "
            f"give it a name such as {target.stem}{SUFFIX}"
        )


def _is_policy(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return HEADER in archive.namelist()
    return False


def write_archive(path: PathLike, header: Header, arrays: Arrays, inputs: Inputs) -> None:
    check_policy_output(path, inputs)
    # ZipInfo has a fixed date, so that the same policy gives the same bytes.
    with replacing(path, inputs) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(
            zipfile.ZipInfo(HEADER), json.dumps({"format": FORMAT, "arrays": [*arrays], **header})
        )
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: PathLike) -> tuple[Header, Arrays]:
    """Members are read whole, which checks their CRC, and together cannot outgrow the file."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        packed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
        if packed or sum(member.file_size for member in members) > Path(path).stat().st_size:
            raise ValueError("its members are larger than the file")
        header = json.loads(archive.read(HEADER))
        if header["format"] > FORMAT:
            raise SurefootError(
                f"{path} has policy format {header['format']}, and this Surefoot reads up to {FORMAT}; "
                "upgrade it"
            )
        if len(header["origin"]["actions"]) > MAX_ACTIONS:
            raise ValueError(f"it has more than {MAX_ACTIONS:,} actions")
        return header, {name: _array(archive.read(f"{name}.npy")) for name in set(header["arrays"])}


def _array(member: bytes) -> NDArray[Any]:
    stream = io.BytesIO(member)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biuf":
        raise ValueError("an array does not hold numbers")
    most = MAX_EMPTY if 0 in shape else len(member) // dtype.itemsize
    if math.prod(max(length, 1) for length in shape) > most:
        raise ValueError("an array claims more than it holds")
    return np.load(io.BytesIO(member), allow_pickle=False)
