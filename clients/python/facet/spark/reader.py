"""Reads in parallel, one stretch of keys for each task."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pyspark.sql.datasource import DataSourceReader, InputPartition
from pyspark.sql.types import StructType

from facet import LimitError, Row, Table
from facet.rows import whole_rows
from facet.spark import pushdown, ranges
from facet.spark.fields import Field
from facet.spark.options import FILTERS, Options
from facet.spark.pushdown import Selection
from facet.spark.ranges import Range

# Unless the option `partitions` says otherwise.
_MOST_TASKS = 32
_MIN_TASK_ROWS = 1000


@dataclass
class Task(InputPartition):
    value: Selection


class Reader(DataSourceReader):
    def __init__(self, options: Options, schema: StructType) -> None:
        self._options = options
        self._args = json.loads(options.text("args") or "[]")  # For the option `query`.
        families = options.families()
        self._fields = [Field(each, options.text("family"), families) for each in schema]

    def partitions(self) -> list[Task]:
        start, stop, prefix = (self._options.text(x).encode() for x in ("start", "stop", "prefix"))
        keys = ranges.intersect([Range(start, stop or ranges.END)], [ranges.with_prefix(prefix)])
        asked = Selection(keys, self._options.text("query").strip())
        filters = json.loads(self._options.text(FILTERS) or "[]")
        narrowed = pushdown.all_of([asked, pushdown.translate(filters, self._fields)])
        with self._options.table() as table:
            try:
                return self._divide(table, narrowed)
            except LimitError:  # The filters make too large a query; Spark tests them anyway.
                return self._divide(table, narrowed._replace(query=asked.query))

    def _divide(self, table: Table, selection: Selection) -> list[Task]:
        listed = selection.ranges
        if len(listed) < _MIN_TASK_ROWS and all(each.is_one_key() for each in listed):
            # Checks the query; no key is so low.
            table.call("find", query=selection.query, args=self._args, stop=b"\0")
            return [Task(selection)]
        span = Range(listed[0].start, listed[-1].stop).params()
        # A small answer comes straight from the indexes, while cutting it would visit every key.
        first = table.call(
            "find", query=selection.query, args=self._args, limit=_MIN_TASK_ROWS, **span
        )
        parts = self._options.count("partitions")
        if parts is None and len(first["keys"]) < _MIN_TASK_ROWS and "cursor" not in first:
            return [Task(selection)]
        min_rows = 1 if parts else _MIN_TASK_ROWS
        cuts = table.call("split_keys", parts=parts or _MOST_TASKS, min_rows=min_rows, **span)
        stretches = map(Range, [b"", *cuts["keys"]], [*cuts["keys"], ranges.END])
        shares = (ranges.intersect(listed, [each]) for each in stretches)
        return [Task(Selection(share, selection.query)) for share in shares if share]

    def read(self, partition: InputPartition) -> Iterator[tuple[Any, ...]]:
        selection: Selection = partition.value
        with self._options.table() as table:
            for keys in selection.ranges:
                for row in self._rows(table, selection.query, keys):
                    yield tuple(field.read(row) for field in self._fields)

    def _rows(self, table: Table, query: str, keys: Range) -> Iterator[Row]:
        """By `find`, since a scan leaves out the rows that have none of the chosen columns."""
        stored = [field for field in self._fields if not field.is_key]
        asked = {"query": query, "args": self._args, **keys.params()}
        if not stored:
            pages = table.pages("find", **asked)
            return (Row(key, []) for page in pages for key in page["keys"])
        columns = [field.column for field in stored if not field.is_map]
        prefixes = [field.column for field in stored if field.is_map]
        return whole_rows(table.pages("find", columns=columns, prefixes=prefixes, **asked))
