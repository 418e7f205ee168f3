"""The same writes through each interface read back the same through every other."""

import base64
import json
import re
from datetime import datetime
from urllib.parse import quote

import facet
import happybase
import pytest

# Row, column, time and value. Keys and values hold what each interface has to escape.
CELLS = [
    (b"2", b"f:age", 1_238_536_800_000, b"24"),
    ("周杰伦".encode(), "f:歌".encode(), 2, "晴天 🎵".encode()),
    (b"\0\xff\x80", b"f:\xfe\0", 3, bytes(range(256))),
    (b"a/b c+%2F?&#", b"f:tag/x:y", 4, b'{"base64": "AA=="}'),
    (b"-'\"\\x41\n", b"f:", 5, b""),
    (b"\xff" * 1000, b"f:star*", 6, b"<script>\r\n"),
]


def escaped(data):
    return "".join(f"\\x{byte:02X}" for byte in data)


def unescaped(text):
    return re.sub(rb"\\x([0-9A-F]{2})", lambda found: bytes([int(found[1], 16)]), text.encode())


def milliseconds(iso):
    return round(datetime.fromisoformat(iso).timestamp() * 1000)


class Interface:
    def __init__(self, server, table):
        self.server = server
        self.table = table


class Python(Interface):
    def put(self, row, column, time, value):
        with facet.Client(self.server.url) as client:
            client.table(self.table).put(row, {column: value}, time)

    def scan(self):
        with facet.Client(self.server.url) as client:
            rows = client.table(self.table).scan()
            return [(row.key, *cell[:3]) for row in rows for cell in row.cells]


class Thrift(Interface):
    def put(self, row, column, time, value):
        connection = happybase.Connection(*self.server.thrift)
        connection.table(self.table).put(row, {column: value}, timestamp=time)
        connection.close()

    def scan(self):
        connection = happybase.Connection(*self.server.thrift)
        rows = list(connection.table(self.table).scan(include_timestamp=True))
        connection.close()
        return [
            (key, column, time, value)
            for key, cells in rows
            for column, (value, time) in cells.items()
        ]


def from_json(data):
    return data.encode() if isinstance(data, str) else base64.b64decode(data["base64"])


def cells_from_json(reply):
    return [
        (from_json(row["row"]), from_json(column), time, from_json(value))
        for row in json.loads(reply)["rows"]
        for column, time, value in row["cells"]
    ]


class HttpMethods(Interface):
    def put(self, row, column, time, value):
        named = {"row": row, "column": column, "value": value}
        params = {name: {"base64": base64.b64encode(data).decode()} for name, data in named.items()}
        body = json.dumps({"table": self.table, "time": time, **params})
        self.server.curl("/v1/put", "--json", body)

    def scan(self):
        body = json.dumps({"table": self.table})
        return cells_from_json(self.server.curl("/v1/scan", "--json", body))


class HttpRoutes(Interface):
    def put(self, row, column, time, value):
        path = f"/v1/tables/{self.table}/rows/{quote(row, '')}/cells/{quote(column)}?time={time}"
        self.server.curl(path, "--request", "PUT", "--data-binary", "@-", input=value)

    def scan(self):
        return cells_from_json(self.server.curl(f"/v1/tables/{self.table}/rows"))


class CommandLine(Interface):
    def put(self, row, column, time, value):
        cell = map(escaped, (row, column, value))
        self.server.command("put", self.table, *cell, "--escaped", "--time", str(time))

    def scan(self):
        def member(cell, name):
            return from_json(cell[name] if name in cell else {"base64": cell[f"{name}_base64"]})

        cells = map(json.loads, self.server.command("scan", self.table, "--json").splitlines())
        return [
            (member(cell, "row"), member(cell, "column"), cell["time"], member(cell, "value"))
            for cell in cells
        ]


class Shell(Interface):
    def put(self, row, column, time, value):
        cell = ", ".join(f'"{escaped(data)}"' for data in (row, column, value))
        self.server.shell(f"put '{self.table}', {cell}, {time}")

    def scan(self):
        printed = self.server.shell(f"scan '{self.table}'").removesuffix("\n")
        lines = (line.split("\t") for line in printed.split("\n"))
        return [
            (unescaped(row), unescaped(column), milliseconds(time), unescaped(value))
            for row, column, time, value in lines
        ]


INTERFACES = [Python, Thrift, HttpMethods, HttpRoutes, CommandLine, Shell]


@pytest.mark.parametrize("writer", INTERFACES)
def test_every_interface_reads_what_this_one_wrote(server, client, table_name, writer):
    table = client.create_table(table_name, "f")
    table.create_index("name", qualifiers="f:")
    for cell in CELLS:
        writer(server, table_name).put(*cell)
    for reader in INTERFACES:
        assert reader(server, table_name).scan() == sorted(CELLS), reader.__name__
    for row, column, _, _ in CELLS:
        assert list(table.find(f'name = "{escaped(column[2:])}"')) == [row]
