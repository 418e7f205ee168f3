"""The Python client when connections break, stall or are shared."""

import os
import signal
import socket
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from urllib.parse import urlsplit

import facet
import pytest


class LossyRelay:
    """Passes requests to the real server, and hangs up in place of the next `losses` replies."""

    def __init__(self, server):
        self.losses = 0
        self.target = ("127.0.0.1", urlsplit(server.url).port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcp://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        with suppress(OSError):
            while True:
                with (
                    self.listener.accept()[0] as near,
                    socket.create_connection(self.target) as far,
                ):
                    self.relay(near, far)

    def relay(self, near, far):
        far.sendall(near.recv(8, socket.MSG_WAITALL))
        near.sendall(far.recv(8, socket.MSG_WAITALL))
        while request := self.frame(near):
            far.sendall(request)
            reply = self.frame(far)
            if self.losses > 0:
                self.losses -= 1
                return
            near.sendall(reply)

    @staticmethod
    def frame(source):
        header = source.recv(8, socket.MSG_WAITALL)
        return header and header + source.recv(struct.unpack(">Q", header)[0], socket.MSG_WAITALL)


def test_a_lost_reply_repeats_a_read_and_never_a_write(server, client, table_name):
    client.create_table(table_name, "f")
    relay = LossyRelay(server)
    with relay.listener, facet.Client(relay.url, retries=2) as lossy:
        table = lossy.table(table_name)
        relay.losses = 1
        with pytest.raises(facet.UnavailableError, match="lost the connection"):
            table.increment("r", "f:n")
        relay.losses = 2
        assert table.get("r")["f:n"] == b"1"
        relay.losses = 3
        with pytest.raises(facet.UnavailableError):
            table.get("r")


def test_several_servers_take_over_what_is_safe_to_repeat(server, client, table_name, tmp_path):
    client.create_table(table_name, "f")
    relay = LossyRelay(server)
    urls = f"{relay.url}, ipc://{tmp_path}/no,one,{server.url}"
    with relay.listener:
        with facet.Client(urls, retries=0) as several:
            table = several.table(table_name)
            assert table.increment("r", "f:n") == 1
            relay.losses = 9
            with pytest.raises(facet.UnavailableError, match=f"connection to {relay.url}"):
                table.increment("r", "f:n")
            assert table.increment("r", "f:n") == 3
            assert relay.losses == 8
        with facet.Client(urls, retries=0) as several:
            assert several.table(table_name).get("r")["f:n"] == b"3"
            assert relay.losses == 7


def test_several_addresses_never_mix_two_stores(start_server):
    first, other = start_server(), start_server()
    for each in first, other:
        each.shell("create 't', 'f'")
    urls = f"{first.url},{other.url}"
    with facet.Client(urls, retries=0) as early, facet.Client(urls, retries=0) as late:
        assert early.table("t").count() == 0
        first.stop()
        try:
            with pytest.raises(facet.UnavailableError, match="holds the store.*cannot connect"):
                early.table("t").count()
            with pytest.raises(facet.UnavailableError, match="not sent the write"):
                late.table("t").put("r", {"f:q": "v"})
        finally:
            first.start()
        early.table("t").put("r", {"f:q": "v"})
    assert (first.command("count", "t"), other.command("count", "t")) == (b"1\n", b"0\n")


def test_a_server_that_never_greets_leaves_time_for_the_next(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = f"tcp://127.0.0.1:{silent.getsockname()[1]},{server.url}"
        with facet.Client(urls, retries=0) as several:
            assert several.call("ping") == {}


def test_a_late_reply_is_not_taken_for_the_next(server, table_name):
    with facet.Client(server.url) as client:
        table = client.create_table(table_name, "f")
        server.process.send_signal(signal.SIGSTOP)
        os.waitpid(server.process.pid, os.WUNTRACED)
        client.timeout = 0.2
        try:
            with pytest.raises(facet.TimedOutError, match="0.2 s"):
                table.count()
        finally:
            server.process.send_signal(signal.SIGCONT)
        client.timeout = None
        assert table_name in client.tables()


def outlast_a_stalled_client(server):
    """Returns once the server has dropped a client that stopped inside its first request."""
    with socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 60) as stalled:
        stalled.sendall(b"\0SP\0\0\x30\0\0" + struct.pack(">Q", 100) + b"\x80")
        while stalled.recv(100):
            pass


def test_an_idle_scan_goes_on_past_every_timeout_and_a_restart(start_server):
    server = start_server(stall_timeout="500ms")
    with facet.Client(server.url, timeout=60, retries=0) as client:
        table = client.create_table("t", "f")
        for i in range(10):
            table.put(str(i), {"f:a": i, "f:b": i})
        rows = table.scan(page_cells=3)
        read = list(islice(rows, 3))
        outlast_a_stalled_client(server)
        read += islice(rows, 3)
        server.stop()
        server.start()
        assert table.increment("0", "f:a") == 1  # A write, too, survives the dead connection.
        read += rows
    assert [(row.key, len(row.cells)) for row in read] == [(b"%d" % i, 2) for i in range(10)]


def test_a_write_that_never_left_is_retried_until_the_server_is_back(start_server, monkeypatch):
    server = start_server()
    with facet.Client(server.url) as client:
        table = client.create_table("t", "f")
        server.stop()
        with pytest.raises(facet.UnavailableError, match=f"cannot connect to {server.url}"):
            facet.Client(server.url, retries=0).tables()

        def restart_in_place_of_the_pause(seconds):
            monkeypatch.undo()
            server.start()

        monkeypatch.setattr(time, "sleep", restart_in_place_of_the_pause)
        assert table.increment("r", "f:n") == 1


def test_threads_and_forked_children_share_a_client(client, table_name):
    table = client.create_table(table_name, "f")

    def count_in_order(row):
        return [table.increment(str(row), "f:n", row) for _ in range(100)] == [
            row * step for step in range(1, 101)
        ]

    child = os.fork()
    if child == 0:
        try:
            os._exit(0 if count_in_order(9) else 1)
        finally:
            os._exit(2)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(count_in_order, range(1, 5)))
    assert os.waitpid(child, 0)[1] == 0


def test_ipc_and_a_request_past_the_limit(start_server, tmp_path_factory):
    url = f"ipc://{tmp_path_factory.mktemp('ipc')}/socket"
    with facet.Client(start_server(url, max_request_bytes=100_000).url) as client:
        table = client.create_table("t", "f")
        with pytest.raises(facet.LimitError, match="max_request_bytes is 100000"):
            table.put("r", {"f:q": bytes(5_000_000)})
        assert table.count() == 0


@pytest.mark.parametrize("url", ["localhost:1", "http://127.0.0.1:1", "tcp://host", "tcp://h:x"])
def test_a_wrong_url_is_named(url):
    with pytest.raises(facet.InvalidError, match="is not tcp://HOST:PORT"):
        facet.Client(url)
