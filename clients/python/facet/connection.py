"""nng's REQ/REP protocol on a plain socket.

nng's own Python binding does not survive a fork, on which Spark and most web servers rely, and
cannot tell whether a request left before its connection broke, on which safe retries rely.
"""

import os
import re
import select
import socket
import ssl
import struct
import time
from typing import NamedTuple
from urllib.parse import urlsplit

from facet.errors import InvalidError
from facet.stores import Identity

_OUR_GREETING = b"\0SP\0\0\x30\0\0"
_SERVER_GREETING = b"\0SP\0\0\x31\0\0"
_LENGTH = struct.Struct(">Q")
# One id serves, because a connection is never used again after a request that went unanswered.
_REQUEST_ID = b"\x80\0\0\1"


class Address(NamedTuple):
    url: str
    host: str  # For ipc, the path.
    port: int | None
    tls: ssl.SSLContext | None = None


def _trust(ca_file: str | None) -> ssl.SSLContext:
    """Checks the certificate and the host's name, against the file or else the system's list."""
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise InvalidError(f"cannot read the CA file {ca_file}: {error.strerror}") from error


def _parse_url(url: str, ca_file: str | None) -> Address:
    if url.startswith("ipc://") and url != "ipc://":
        return Address(url, url.removeprefix("ipc://"), None)
    try:
        parts = urlsplit(url)
        if parts.scheme in ("tcp", "tls+tcp") and parts.hostname and parts.port:
            tls = _trust(ca_file) if parts.scheme == "tls+tcp" else None
            return Address(url, parts.hostname, parts.port, tls)
    except ValueError:
        pass
    raise InvalidError(f"{url!r} is not tcp://HOST:PORT, tls+tcp://HOST:PORT or ipc://PATH")


def parse_urls(urls: str, ca_file: str | None) -> list[Address]:
    """A comma ends a URL only before another, since a socket's path may hold one."""
    return [_parse_url(url, ca_file) for url in re.split(r", *(?=[^,]*://)", urls)]


def _seconds_left(deadline: float | None) -> float | None:
    if deadline is None:
        return None
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    return left


class Connection:
    """Carries one request at a time. After any exception it is good only for closing.

    Deadlines are on time.monotonic(). Failures are OSError, TimeoutError among them.
    """

    def __init__(self, address: Address, deadline: float | None) -> None:
        self.address = address
        self.identity: Identity | None = None  # Once its server has been asked.
        self._pid = os.getpid()
        self._mark = b"\1" if address.port is None else b""
        if address.port is None:
            self._socket = socket.socket(socket.AF_UNIX)
        else:
            where = (address.host, address.port)
            self._socket = socket.create_connection(where, _seconds_left(deadline))
        try:
            self._greet(address, deadline)
        except BaseException:
            self.close()
            raise

    def _greet(self, address: Address, deadline: float | None) -> None:
        self._socket.settimeout(_seconds_left(deadline))
        if address.port is None:
            self._socket.connect(address.host)
        else:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if address.tls is not None:
            self._socket = address.tls.wrap_socket(self._socket, server_hostname=address.host)
        self._socket.sendall(_OUR_GREETING)
        if self._receive(len(_SERVER_GREETING), deadline) != _SERVER_GREETING:
            raise ConnectionError("what listens there is not Facet's RPC listener")

    def close(self) -> None:
        self._socket.close()

    def is_usable(self) -> bool:
        """False once it is closed or the server has hung up, and in a forked child."""
        if self._socket.fileno() < 0:
            return False
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        return self._pid == os.getpid() and not poll.poll(0)

    def exchange(self, body: bytes, deadline: float | None) -> memoryview:
        header = self._mark + _LENGTH.pack(len(_REQUEST_ID) + len(body)) + _REQUEST_ID
        self._socket.settimeout(_seconds_left(deadline))
        self._socket.sendall(header + body)
        (size,) = _LENGTH.unpack_from(self._receive(len(header), deadline), len(self._mark))
        return self._receive(size - len(_REQUEST_ID), deadline)

    def _receive(self, size: int, deadline: float | None) -> memoryview:
        data = rest = memoryview(bytearray(size))
        while rest:
            self._socket.settimeout(_seconds_left(deadline))
            count = self._socket.recv_into(rest)
            if count == 0:
                raise ConnectionError("the server closed the connection")
            rest = rest[count:]
        return data
