"""Reading cells as Spark's types, which needs no running Spark."""

import pytest
from facet import Cell, Row
from facet.spark.fields import Field
from pyspark.sql.types import BooleanType, DoubleType, IntegerType, LongType, StructField


@pytest.mark.parametrize(
    "kind, good, value, bad",
    [
        (IntegerType(), b"+07", 7, [b"31.5", b"n/a", b"", b"3000000000"]),
        (LongType(), b"3000000000", 3000000000, [b"7.0", b"9223372036854775808"]),
        (DoubleType(), b"31.5", 31.5, [b"n/a", b"nan", b"1e999", b" 7"]),
        (BooleanType(), b"false", False, [b"yes"]),
    ],
)
def test_a_value_that_does_not_fit_fails_and_names_its_row(kind, good, value, bad):
    field = Field(StructField("n", kind), "f", ["f"])
    assert field.read(Row(b"ann", [])) is None
    assert field.read(Row(b"ann", [Cell(b"f:n", 1, good, len(good))])) == value
    for stored in bad:
        with pytest.raises(ValueError, match="cannot read 'n' of row b'ann'"):
            field.read(Row(b"ann", [Cell(b"f:n", 1, stored, len(stored))]))
