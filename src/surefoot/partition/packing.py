"""Parts as compact bytes, for Surefoot's own scratch files and workers. They are never a user's input."""

import io
import pickle
from typing import Any

import numpy as np

SMALL_ARRAY = 64
NARROW = (np.int8, np.int16, np.int32)


def pack(value: Any) -> bytes:
    _Narrowing(packed := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return packed.getvalue()


def unpack(packed: bytes) -> Any:
    return pickle.loads(packed)


class _Narrowing(pickle.Pickler):
    """States, actions and many rewards need one or two of their eight bytes."""

    def reducer_override(self, value: Any) -> Any:
        if (
            type(value) is not np.ndarray
            or value.size < SMALL_ARRAY
            or value.dtype.str[1:] not in ("i8", "f8")
        ):
            return NotImplemented
        size = max(-float(value.min()), float(value.max()))
        if kind := next((kind for kind in NARROW if size <= np.iinfo(kind).max), None):
            narrow = value.astype(kind)
            if value.dtype.kind == "i" or (narrow == value).all():
                return np.asarray, (narrow, value.dtype)
        return NotImplemented
