"""How many texts may be inside at once, and whose.

A fixed limit cannot suit both a model that scores ten texts a second and one that scores thousands. If it is too high,
every text waits until its deadline and none is answered. So a missed deadline cuts the limit to what was in fact
finished in half that time, answers in time raise it again, and after a calm spell it is the configured one.

The limit binds the client who has most inside. Others may go past it, so that one client cannot shut them out.
"""

from collections import Counter
from collections.abc import Hashable
from math import inf
from typing import NamedTuple

_LEAST = 2
_CROWD = 4
"""With no more than this inside, a first miss is put down to the text, and not to the load."""


class Ticket(NamedTuple):
    client: Hashable
    texts: int
    entered_at: float
    finished_before: int


class Admission:
    def __init__(self, most: int, deadline: float) -> None:
        self._most, self._deadline = most, deadline
        self.inside = 0
        self.limit = float(most)
        self._held: Counter[Hashable] = Counter()
        self._finished = 0
        self._strained_at = -inf

    def has_room(self, client: Hashable, texts: int, now: float) -> bool:
        if now - self._strained_at > 2 * self._deadline:
            self.limit = self._most
        # A batch that is larger than the limit may still come alone.
        if not self.inside or self.inside + texts <= self.limit:
            return True
        self._strained_at = now
        return self.inside < 2 * self.limit and self._held[client] + texts < max(self._held.values())

    def relax(self) -> None:
        """For when deadlines are missed whatever the load."""
        self.limit = self._most

    def enter(self, client: Hashable, texts: int, now: float) -> Ticket:
        self.inside += texts
        self._held[client] += texts
        return Ticket(client, texts, now, self._finished)

    def leave(self, ticket: Ticket, in_time: int, late: bool, now: float) -> None:
        """`in_time` is how many of its texts got a full verdict."""
        self._finished += in_time
        if late and (self.inside > _CROWD or self.limit < self._most):
            self.limit = min(self.limit, max(_LEAST, (self._finished - ticket.finished_before) / 2))
            self._strained_at = now
        elif self.inside * 2 >= self.limit:
            quick = now - ticket.entered_at < self._deadline / 4
            self.limit = min(self._most, self.limit + in_time / (1 if quick else self.limit))
        self.inside -= ticket.texts
        self._held[ticket.client] -= ticket.texts
        if not self._held[ticket.client]:
            del self._held[ticket.client]
