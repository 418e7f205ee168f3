"""The options of one read or write, and the table that they name."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from facet import Client, Table
from facet.stores import KnownStore

_COMMON = ("table", "url", "token", "timeout", "family")
READING = (*_COMMON, "query", "args", "start", "stop", "prefix", "partitions")
WRITING = (*_COMMON, "time")

FILTERS = "spark_filters"  # Set by DefaultSource.java.
_FROM_SPARK = (FILTERS, "checkpointlocation", "queryname")
_DEFAULT_TIMEOUT = 300


class Options:
    def __init__(self, given: Mapping[str, str], known: tuple[str, ...]) -> None:
        self._given = {name.lower(): value for name, value in given.items()}
        for name in self._given:
            if name not in known and name not in _FROM_SPARK:
                raise ValueError(f"unknown option '{name}'; the options are {', '.join(known)}")
        if not self.text("table"):
            raise ValueError("the option 'table' must name a table")
        self._timeout = self.count("timeout") or _DEFAULT_TIMEOUT
        # Resolved on the driver, since an executor may have another environment.
        self._url = Client(self.text("url")).url
        self._store = KnownStore()  # Tasks keep to the store that the driver met.

    def text(self, name: str) -> str:
        """Empty if the option is absent."""
        return self._given.get(name, "")

    def count(self, name: str) -> int | None:
        text = self._given.get(name)
        if text is not None and not (text.isdecimal() and int(text) > 0):
            raise ValueError(f"the option '{name}' must be a whole number from 1, not '{text}'")
        return None if text is None else int(text)

    @contextmanager
    def table(self) -> Iterator[Table]:
        with Client(self._url, token=self.text("token"), timeout=self._timeout) as client:
            client.known_store = self._store
            yield client.table(self.text("table"))

    def families(self) -> dict[str, dict[str, Any]]:
        with self.table() as table:
            return {each["name"]: each for each in table.call("describe_table")["families"]}
