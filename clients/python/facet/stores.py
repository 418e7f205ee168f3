"""Keeps a client with several addresses to one store."""

from typing import NamedTuple

from facet.errors import UnavailableError


class Identity(NamedTuple):
    """What a server says of itself."""

    store: str  # Empty if it does not know.
    failover: bool  # It takes the writes that are meant for another server.


class KnownStore:
    """The first store that a client met."""

    def __init__(self) -> None:
        self._met: dict[str, str] = {}  # Its setdefault needs no lock.
        self._takes_writes = False  # It was met at the first address, or in a cluster.

    def objection(
        self, url: str, server: Identity, *, first: bool, writing: bool
    ) -> UnavailableError | None:
        """Why the server at that address may not be sent a call."""
        chosen = first or server.failover
        met = self._met.setdefault("id", server.store) if server.store else None
        same = met == server.store
        if same and chosen:
            self._takes_writes = True
        if server.store and not same:
            return UnavailableError(
                f"{url} was passed over, since it holds the store {server.store} and not {met}"
            )
        if writing and not chosen and not (same and self._takes_writes):
            return UnavailableError(
                f"{url} was not sent the write, since it is in no cluster and is not known to hold "
                "the first address's store"
            )
        return None
