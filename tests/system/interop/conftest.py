"""Servers and clients for the tests."""

import itertools

import facet
import pytest
from servers import Server

TABLE_NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def start_server(tmp_path_factory):
    """Starts a further server. Keywords are configuration keys, but for `url`."""
    started = []

    def start(url=None, **settings):
        server = Server(tmp_path_factory.mktemp("server"), {"durability": "os", **settings})
        server.url = url or server.url
        server.start()
        started.append(server)
        return server

    yield start
    for server in started:
        server.stop()


@pytest.fixture(scope="module")
def server(start_server):
    """One for each test file."""
    return start_server()


@pytest.fixture(scope="module")
def client(server):
    with facet.Client(server.url) as client:
        yield client


@pytest.fixture
def table_name():
    """A name that no other test uses."""
    return f"t{next(TABLE_NUMBERS)}"
