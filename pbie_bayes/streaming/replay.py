"""A state that is a function of a window's rows in time order, whatever order they came in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from pbie_bayes.inputs.arrays import State
from pbie_bayes.streaming.window import Window

REWIND = 64
"""After a late outcome, the state this many rows before it is kept for the next late one."""

type Advance[S] = Callable[[S, Window], S]
"""The state after some more rows. It must give the same in one call as in several."""


@dataclass(frozen=True)
class Replay[S]:
    """The state before a window's first row, and after its last."""

    origin: S
    present: S
    rewound: tuple[int, S] | None = field(default=None, compare=False)
    """A position in the window and the state before it. It saves time, and changes no result."""

    def learn(self, advance: Advance[S], window: Window, first: int, known: int) -> Replay[S]:
        """After a window of `known` rows has changed from the position `first` on.

        Where new rows came late, the rows after them are learned again.
        """
        if first == known:
            present = advance(self.present, window.take(slice(first, None)))
            return Replay(self.origin, present, self.rewound)
        start, state = 0, self.origin
        if self.rewound is not None and self.rewound[0] <= first:
            start, state = self.rewound
        if start < first - REWIND:
            start, state = first - REWIND, advance(state, window.take(slice(start, first - REWIND)))
        return Replay(self.origin, advance(state, window.take(slice(start, None))), (start, state))

    def to_state(self) -> State:
        """Both states, which are dataclasses of arrays and numbers, as plain data."""
        return {key: asdict(getattr(self, key)) for key in ("origin", "present")}

    @classmethod
    def from_state(cls, state: State, kind: Callable[..., S]) -> Replay[S]:
        """The inverse of `to_state`."""
        return cls(kind(**state["origin"]), kind(**state["present"]))

    def forget(self, advance: Advance[S], dropped: Window) -> Replay[S]:
        """After the window has lost its first rows."""
        return Replay(advance(self.origin, dropped), self.present) if len(dropped) else self
