"""A condition keeps the same rows whether it is pushed or Spark alone evaluates it."""

import random
from functools import reduce

import pytest
from pyspark.sql import DataFrame
from pyspark.sql.functions import expr, lit

TEXTS = ["", "a", "ab", "b", "it's", 'say "hi"', "back\\slash", "\\x41", "港台", "😀", "a\0b", "10"]
INTS = ["0", "-0", "+7", "07", "7", "-3", "8"]
LONGS = [*INTS, "3000000000", "9007199254740992", "9007199254740993"]
DOUBLES = [*LONGS, "7.0", "7.5", "1e2", "9223372036854775808"]
KEYS = [*TEXTS[1:], *(f"k{n:02}" for n in range(60))]
SCHEMA = "row string, s string, b binary, i int, l bigint, d double, t boolean, `f:a.b ``c` string"

CONDITIONS = [
    "s = 'it\\'s' OR s = 'say \"hi\"' OR s IN ('back\\\\slash', '\\\\x41', '', 'a\\0b')",
    's = \'") OR "f:s" EXISTS OR ("f:s" = "\' OR s = \'港台\'',
    "s != 'a' AND s NOT IN ('b', '😀') AND NOT s LIKE 'it%'",
    "s > 'ab' AND s <= '😀'",
    "s IS NULL",
    "NOT s <=> 'a'",
    "s <=> 'a' OR s IN ('b', NULL) OR s LIKE '%h'",
    "`f:a.b ``c` LIKE 'a%'",
    "b >= X'80' OR b = X'00'",
    "i = 7",
    "i IS NULL",
    "i NOT IN (7, 0)",
    "NOT (i < 7 OR s = 'a')",
    "NOT (i = 7 AND s IS NOT NULL)",
    "l > 9007199254740992 OR l <= -3",
    "d = 9007199254740992D",
    "d >= 7.5D OR d = -0.0D",
    "d < double('nan') AND d != 7D AND d > 1e-7D",
    "t IS NULL OR t = true",
    "row >= 'k10' AND row < 'k20' AND row != 'k15' OR row IN ('it\\'s', '港台', 'none', '')",
    "row NOT LIKE 'k%' AND row > 'a' AND row <= '港台'",
    "row < 'k05' OR i = 7",
    "row = 'a' AND row LIKE 'k%' OR row < ''",
    f"row < '{'k' * 5000}' AND s != '{'a' * 5000}'",
    f"s != '{'é' * 40_000}'",  # Past max_query_bytes, once it is quoted.
]


@pytest.fixture(scope="module")
def rows(client, load):
    table = client.create_table("mixed", "f")
    choices = {
        "s": TEXTS,
        "a.b `c": TEXTS,
        "b": [b"", b"\0", b"\x7f", b"\x80", b"\xff\xff"],
        "t": ["true", "false"],
        "i": INTS,
        "l": LONGS,
        "d": DOUBLES,
    }
    chance = random.Random(1)
    for column, values in choices.items():
        cells = [*values, *values, *values]
        for key, value in zip(chance.sample(KEYS, len(cells)), cells, strict=True):
            table.put(key, {f"f:{column}": value})
    for column, kind in {"s": "text", "i": "int", "d": "float"}.items():
        table.create_index(column, column=f"f:{column}", type=kind)
    return load("mixed", SCHEMA, family="f")


def test_pushed_filters_never_change_an_answer(rows):
    # Nothing is pushed from a projection.
    judged = rows.select("row", *(expr(each).alias(f"c{n}") for n, each in enumerate(CONDITIONS)))
    verdicts = judged.collect()
    # One query, in which each scan of the same DataFrame must keep to its own filter.
    scans = [rows.where(each).select(lit(n), "row") for n, each in enumerate(CONDITIONS)]
    kept = reduce(DataFrame.union, scans).collect()

    for n, condition in enumerate(CONDITIONS):
        expected = sorted(each.row for each in verdicts if each[f"c{n}"])
        assert sorted(key for scan, key in kept if scan == n) == expected, condition[:80]
        assert expected or "row < ''" in condition, condition[:80]


def test_a_field_is_the_newest_event_and_the_query_ranges_over_all(client, load):
    table = client.create_table("plays", {"name": "e", "events": True})
    for key, songs in {"ann": ["it's", "b"], "bob": ["b", "it's"], "cy": ["c"]}.items():
        for when, song in enumerate(songs):
            table.put(key, {"e:play": song}, time=when)
    schema = "row string, play string"
    played = load("plays", schema, family="e", query="e:play = ?", args='["it\'s"]')
    assert [each.row for each in played.where("play != 'b'").collect()] == ["bob"]
