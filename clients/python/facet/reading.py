"""The iterator of a read that `limit` may end early."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T_co = TypeVar("T_co", covariant=True)
Pages = Iterable[dict[str, Any]]


class Reading(Iterator[T_co]):
    """Yields what `unpack` makes of the pages, fetching them as it goes."""

    def __init__(self, pages: Pages, unpack: Callable[[Pages], Iterable[T_co]]) -> None:
        self._resume: str | None = None
        self._items = iter(unpack(self._note_resume(pages)))

    def _note_resume(self, pages: Pages) -> Pages:
        for page in pages:
            self._resume = page.get("resume")
            yield page

    def __next__(self) -> T_co:
        return next(self._items)

    @property
    def resume(self) -> str | None:
        """What to give the same call as `resume` for the items past its limit; None if none are.

        Only the last page has it, so any items that are left are fetched and kept.
        """
        self._items = iter(list(self._items))
        return self._resume
