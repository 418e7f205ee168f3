"""Help for consumers of a change feed."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any, TypeVar

from facet.rows import to_bytes

Key = TypeVar("Key", bound=bytes | str)


def erased_keys(records: Iterable[Mapping[str, Any]], keys: Iterable[Key]) -> dict[str, Key]:
    """Finds which of `keys` the markers among `records` stand for, by each marker's digest."""
    markers = [record for record in records if "digest" in record]
    wanted = {bytes.fromhex(marker["digest"]) for marker in markers}
    salts = {bytes.fromhex(marker["salt"]) for marker in markers}
    found = {}
    for key in keys if markers else ():
        for salt in salts:
            digest = sha256(salt + to_bytes(key)).digest()
            if digest in wanted:
                found[digest.hex()] = key
    return found
