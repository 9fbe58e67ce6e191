"""The last answer that a model gave, so that learning the same rows need not work it out again."""

from collections.abc import Callable

from pbie_bayes.inputs.records import Records

FEW_ROWS = 100


class Memo[T]:
    """It belongs to one state of one model, and only `partial_fit` reads it."""

    def __init__(self) -> None:
        self._last: tuple[tuple[bytes, ...], T] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Memo, ()  # a pickled model holds no trace of what it was asked

    def keep(self, rows: Records, answer: T) -> T:
        """Remember the answer for these rows, if they are few, and hand it back."""
        self._last = (_key(rows), answer) if len(rows) <= FEW_ROWS else None
        return answer

    def recall(self, rows: Records, otherwise: Callable[[], T]) -> T:
        """The answer for these rows."""
        last = self._last
        return last[1] if last is not None and last[0] == _key(rows) else otherwise()


def _key(rows: Records) -> tuple[bytes, ...]:
    cells = rows.numbers, rows.codes, rows.reports, rows.time, rows.group, rows.strata
    return (b"%d" % len(rows), *(b"" if each is None else each.tobytes() for each in cells))
