"""How each Spark type is stored in a cell."""

import math
import re
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from pyspark.sql.types import DataType

# Numbers as the server reads them, so that a pushed filter and Spark agree on what is one.
_MAX_NUMBER_BYTES = 399
_WHOLE = re.compile(rb"[+-]?[0-9]+")
_REAL = re.compile(rb"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


class Codec(NamedTuple):
    """Either function raises ValueError for a value that it cannot take."""

    decode: Callable[[bytes], Any]
    encode: Callable[[Any], bytes]


def _decode_text(stored: bytes) -> str:
    try:
        return stored.decode()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8; read it as binary") from None


def _decode_whole(bits: int, stored: bytes) -> int:
    edge = 1 << (bits - 1)
    is_whole = len(stored) <= _MAX_NUMBER_BYTES and _WHOLE.fullmatch(stored)
    if not is_whole or not -edge <= (number := int(stored)) < edge:
        raise ValueError(f"it is not a decimal integer of {bits} bits; read it as string or binary")
    return number


def _decode_real(stored: bytes) -> float:
    is_real = len(stored) <= _MAX_NUMBER_BYTES and _REAL.fullmatch(stored)
    if not is_real or not math.isfinite(number := float(stored)):
        raise ValueError("it is not a decimal number; read it as string or binary")
    return number + 0.0  # Which turns -0 into 0.


def _decode_boolean(stored: bytes) -> bool:
    if stored not in (b"true", b"false"):
        raise ValueError("it is neither true nor false; read it as string")
    return stored == b"true"


def _encode_number(number: float) -> bytes:
    if not math.isfinite(number):
        raise ValueError(f"{number} cannot be stored as a number")
    return str(number).encode()


def _encode_boolean(truth: bool) -> bytes:
    return b"true" if truth else b"false"


def _decode_floats(stored: bytes) -> list[float]:
    if len(stored) % 4:
        raise ValueError(f"{len(stored)} bytes are no whole number of floats")
    return list(struct.unpack(f"<{len(stored) // 4}f", stored))


def _encode_floats(floats: Sequence[float | None]) -> bytes:
    if None in floats:
        raise ValueError("an array of floats cannot hold null")
    return struct.pack(f"<{len(floats)}f", *floats)


_CODECS = {
    "string": Codec(_decode_text, str.encode),
    "binary": Codec(bytes, bytes),
    "int": Codec(partial(_decode_whole, 32), _encode_number),
    "bigint": Codec(partial(_decode_whole, 64), _encode_number),
    "double": Codec(_decode_real, _encode_number),
    "boolean": Codec(_decode_boolean, _encode_boolean),
    "array<float>": Codec(_decode_floats, _encode_floats),
}


def find_codec(field: str, kind: DataType) -> Codec:
    if kind.simpleString() not in _CODECS:
        raise ValueError(
            f"the field '{field}' holds {kind.simpleString()}; the types that Facet stores are "
            f"{', '.join(_CODECS)} and maps from string to these"
        )
    return _CODECS[kind.simpleString()]
