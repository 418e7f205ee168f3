"""Turns Spark's filters into key ranges and a query that hold for every row that Spark keeps.

They may hold for more rows, since Spark tests each again. That is why NOT is moved down to the
comparisons instead of being sent: the opposite of too many rows would be too few.
"""

import base64
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from facet.spark import ranges
from facet.spark.fields import Field
from facet.spark.ranges import Range

Filter = list[Any] | None  # [name, operand...], as DefaultSource.java describes it.

# Each filter's test, and the test for which Spark finds the filter false rather than null.
_TESTS = {
    "EqualTo": ("IN", "NOT IN"),
    "In": ("IN", "NOT IN"),
    "EqualNullSafe": ("IN", None),
    "LessThan": ("<", ">="),
    "LessThanOrEqual": ("<=", ">"),
    "GreaterThan": (">", "<="),
    "GreaterThanOrEqual": (">=", "<"),
    "StringStartsWith": ("STARTS WITH", "NOT STARTS WITH"),
    "IsNotNull": ("EXISTS", "NOT EXISTS"),
    "IsNull": ("NOT EXISTS", "EXISTS"),
}
_BYTE_TYPES = ("string", "binary")


class Selection(NamedTuple):
    """The rows that are in one of the ranges and match the query."""

    ranges: Sequence[Range] = (Range(),)
    query: str = ""


def all_of(parts: Sequence[Selection]) -> Selection:
    queries = [part.query for part in parts if part.query]
    query = queries[0] if len(queries) == 1 else " AND ".join(f"({each})" for each in queries)
    return Selection(ranges.intersect(*(part.ranges for part in parts)), query)


def _any_of(parts: Sequence[Selection]) -> Selection:
    queries = [part.query for part in parts]
    united = ranges.unite(each for part in parts for each in part.ranges)
    return Selection(united, " OR ".join(queries) if all(queries) else "")


def translate(filters: Sequence[Filter], fields: Iterable[Field]) -> Selection:
    by_name = {field.name: field for field in fields}
    # Spark adds IsNotNull beside a comparison. The server would read cells to test it.
    implied = [["IsNotNull", each[1]] for each in filters if each and len(each) == 3]
    return all_of([_translate(each, by_name, False) for each in filters if each not in implied])


def _translate(given: Filter, fields: dict[str, Field], negated: bool) -> Selection:
    match given:
        case ["Not", operand]:
            return _translate(operand, fields, not negated)
        case ["And" | "Or" as name, *operands]:
            parts = [_translate(each, fields, negated) for each in operands]
            return all_of(parts) if (name == "And") != negated else _any_of(parts)
        case [str(name), str(attribute), *operands] if name in _TESTS:
            field, test = fields.get(_unquote(attribute)), _TESTS[name][negated]
            if field is None or test is None or field.is_map:
                return Selection()
            values = [_stored(field, each) for each in (operands[0] if name == "In" else operands)]
            known = [value for value in values if value is not None]
            if len(known) == len(values) and (known or "EXISTS" in test):
                return (_of_key if field.is_key else _of_column)(field, test, known)
    return Selection()


def _unquote(attribute: str) -> str:
    return attribute[1:-1].replace("``", "`") if attribute.startswith("`") else attribute


def _stored(field: Field, value: object) -> bytes | None:
    """None unless the server orders stored values against it as Spark does."""
    match field.type, value:
        case "string", str(text) if "\ufffd" not in text:  # Which stands for any bad byte.
            return text.encode()
        case "binary", str(text):
            return base64.b64decode(text)
        case "int" | "bigint", int(number):
            return str(number).encode()
        # From 2^53 up, Spark rounds stored integers that the server compares exactly.
        case "double", float(number) if abs(number) < 2**53 and str(number) != "-0.0":
            return str(number).encode()
    return None


def _of_key(field: Field, test: str, keys: Sequence[bytes]) -> Selection:
    if field.type not in _BYTE_TYPES:
        return Selection()
    match test.removeprefix("NOT "):
        case "IN":
            found = [Range(key, ranges.after(key)) for key in keys]
        case "STARTS WITH":
            found = [ranges.with_prefix(keys[0])]
        case "<" | "<=":
            found = [Range(stop=keys[0] if test == "<" else ranges.after(keys[0]))]
        case ">" | ">=":
            found = [Range(start=keys[0] if test == ">=" else ranges.after(keys[0]))]
        case _:
            found = [Range()]
    return Selection(ranges.invert(found) if test.startswith("NOT ") else ranges.unite(found))


def _quote(text: bytes) -> str:
    """Printable ASCII stands for itself, but for the quote and the backslash."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\x{b:02x}" for b in text)
    return f'"{"".join(plain)}"'


def _of_column(field: Field, test: str, values: Sequence[bytes]) -> Selection:
    is_bytes = field.type in _BYTE_TYPES
    positive = test.removeprefix("NOT ")
    literals = ", ".join(_quote(value) if is_bytes else value.decode() for value in values)
    subject = (
        f"LATEST({_quote(field.column)})"  # A field holds only the newest of a column's events.
    )
    term = f"{subject} {positive} {f'({literals})' if positive == 'IN' else literals}"
    return Selection(query=term if test == positive else f"NOT {term}")
