"""The state tracker: what has been said, as the bits that the networks read."""

from collections.abc import Sequence
from typing import NamedTuple

from tod.policy.dyna.task import ACTS, BOOKING, DONTCARE, MAX_TURNS, Move, Moves

_ACT_BIT = {act: 1 << place for place, act in enumerate(ACTS)}
_CLOCK_BITS = 5


class Reply(NamedTuple):
    """The user's turn. `success` stays None until the dialogue is over; a world model gives a probability."""

    act: str
    informs: dict[str, str]
    request: str = ""
    success: float | None = None


class Tracker:
    def __init__(self, moves: Moves, opening: Reply) -> None:
        self.moves = moves
        self.values: dict[str, str] = {}
        self.known = self.wanted = 0  # slots with a value; slots that the user asked for and still lacks
        self.free = self.told = 0  # slots that the user does not care about; slots that the agent filled
        self.turns = 0
        self.last = -1  # the agent's last move
        self.spent = 0  # moves made since a slot was last settled
        self.booked = False
        self.unmatched = False  # no row fits `values`; whoever holds the table keeps this up to date
        self.hear(opening)

    @staticmethod
    def width(moves: Moves) -> int:
        return len(ACTS) + 6 * len(moves.bit) + len(moves.all) + 3 + _CLOCK_BITS

    def say(self, action: int, value: str) -> None:
        self.last, self.turns = action, self.turns + 2
        self.spent |= 1 << action
        move = self.moves.all[action]
        if move.act == "inform":
            self._settle(move.slot, value)
            self.told |= self.moves.bit[move.slot]

    def hear(self, reply: Reply) -> None:
        self.reply = reply
        for slot, value in reply.informs.items():
            self._settle(slot, value)
        if reply.request:
            self.wanted |= self.moves.bit[reply.request]
        if self.last >= 0 and self.moves.all[self.last].slot == BOOKING:
            self.booked = reply.act != "deny"

    def _settle(self, slot: str, value: str) -> None:
        if slot not in self.values and slot != BOOKING:
            self.spent = 0
        self.values[slot] = value
        self.known |= self.moves.bit[slot]
        self.wanted &= ~self.moves.bit[slot]
        self.free = self.free & ~self.moves.bit[slot] | self.moves.bit[slot] * (value == DONTCARE)

    def fresh(self) -> int:
        """The moves that are no repetition: not about a settled slot, and not made since the last news."""
        stale = self.spent
        for slot in self.values:
            stale |= self.moves.about[slot]
        return ~stale & (1 << len(self.moves.all)) - 1 | 1 << self.moves.index[Move("thanks")]

    def state(self) -> int:
        moves, slots = self.moves, len(self.moves.bit)
        bits, informed = _ACT_BIT[self.reply.act], moves.bits(self.reply.informs)
        requested = moves.bit.get(self.reply.request, 0)
        for some in (informed, requested, self.known, self.wanted, self.free, self.told):
            bits = bits << slots | some
        bits = bits << len(moves.all) | (1 << self.last + 1) >> 1
        waiting = self.wanted & (1 << len(moves.slots)) - 1 != 0
        bits = bits << 3 | self.booked << 2 | self.unmatched << 1 | waiting
        return bits << _CLOCK_BITS | (1 << self.turns * _CLOCK_BITS // MAX_TURNS) - 1


def rule_move(tracker: Tracker, questions: Sequence[str]) -> int:
    """The rule agent asks its questions in order, books, and says thanks."""
    script = [*(Move("request", slot) for slot in questions), Move("inform", BOOKING), Move("thanks")]
    return tracker.moves.index[script[min(tracker.turns // 2, len(script) - 1)]]
