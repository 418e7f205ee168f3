"""Schemas, partitions, and how much the server has to return."""

import re
from concurrent.futures import ThreadPoolExecutor

import facet.spark
import pytest

USERS = 3000
SCHEMA = "row string, age int, city string"


@pytest.fixture(scope="module", autouse=True)
def users(client):
    table = client.create_table("users", "attr", {"name": "clip", "is_mob": True})
    table.create_index("age", column="attr:age", type="int")
    table.create_index("tag", qualifiers="attr:tag/")
    with table.batch() as batch:
        for n in range(USERS):
            batch.put(f"u{n:04}", {"attr:age": n % 100, f"attr:tag/{n % 7}": 1})
        batch.put("u0001", {"attr:city": "Tromsø", "clip:a": b"\xff\0"})


@pytest.fixture
def measure(server):
    """Runs an action, and returns its answer and the server's count of the rows it returned."""

    def found():
        return int(re.search(rb"(?m)^facet_found_rows_total (\d+)", server.curl("/metrics"))[1])

    def measure(action):
        before = found()
        return action(), found() - before

    return measure


def test_a_pushed_filter_reads_fewer_rows(spark, server, measure):
    spark.sql(
        f"CREATE TEMPORARY VIEW users ({SCHEMA}) USING facet "
        f"OPTIONS (url '{server.url}', table 'users', family 'attr')"
    )

    def keys_where(condition):
        query = f"SELECT row FROM users WHERE {condition}"
        return measure(lambda: sorted(each.row for each in spark.sql(query).collect()))

    # Planning looks at the first keys of the answer, so a small one is counted twice.
    aged_42 = [f"u{n:04}" for n in range(42, USERS, 100)]
    assert keys_where("age = 42") == (aged_42, 2 * 30)
    assert keys_where("row LIKE 'u004%' AND row > 'u0047'") == (["u0048", "u0049"], 2 * 2)
    assert keys_where("row IN ('u0005', 'u2995', 'none')") == (["u0005", "u2995"], 2)
    # Last, so that it also shows that the view has kept nothing of the filters above.
    keys, returned = keys_where("abs(age) = 42")
    assert keys == aged_42 and returned >= USERS


def test_filters_are_pushed_in_any_thread_and_after_a_second_register(spark, load, measure):
    def count():
        return load("users", SCHEMA, family="attr").where("age = 42").count()

    facet.spark.register(spark)
    with ThreadPoolExecutor() as other:
        assert measure(lambda: other.submit(count).result()) == (30, 2 * 30)


def test_partitions_are_balanced_key_ranges(load):
    parts = load("users", "row string").selectExpr("spark_partition_id() AS part", "row").collect()
    assert [each.row for each in parts] == [f"u{n:04}" for n in range(USERS)]
    sizes = [sum(each.part == part for each in parts) for part in range(3)]
    assert all(900 < size < 1100 for size in sizes), sizes


def test_options_choose_rows(load):
    tagged = load("users", SCHEMA, family="attr", query="tag = '3'", prefix="u00", stop="u0030")
    assert sorted(each.age for each in tagged.where("age != 10").collect()) == [3, 17, 24]


def test_without_a_schema_each_family_is_a_map(load):
    (row,) = load("users").where("row = 'u0001'").collect()
    assert row.asDict() == {
        "row": "u0001",
        "attr": {"age": "1", "city": "Tromsø", "tag/1": "1"},
        "clip": {"a": b"\xff\0"},
    }


def test_only_the_columns_in_use_are_read(load):
    users = load("users", "row string, `attr:city` string, `clip:a` string", stop="u0003")
    assert [city for (city,) in users.select("attr:city").collect()] == [None, "Tromsø", None]
    assert users.count() == 3
    with pytest.raises(Exception, match="cannot read 'clip:a' of row b'u0001': it is not UTF-8"):
        users.collect()


@pytest.mark.parametrize(
    "schema, options, message",
    [
        ("row string", {"qurey": "age = 1"}, "unknown option 'qurey'"),
        ("row string", {"query": "age = "}, "syntax error"),
        ("row string", {"partitions": "0"}, "'partitions' must be a whole number"),
        ("age int", {}, "'age' names no family"),
        ("`atr:age` int", {}, "needs the family 'atr'"),
        ("`attr:born` date", {}, "'attr:born' holds date"),
    ],
)
def test_mistakes_are_named(load, schema, options, message):
    with pytest.raises(Exception, match=message):
        load("users", schema, **options).collect()
