"""Which of the arriving packets a receiver believes, and where in time they belong.

Any bytes yield some number, so belief needs evidence. One packet is enough if its number is due or nearly due. Any
other number needs a run of packets in sequence, which damage or another link does not produce by chance.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from tonotope.link.packet_format import NUMBER_COUNT, PacketFormat

# How many packets may be missing before one that is believed by itself
_NEAR = 32
# A link counts as clean once so many packets in a row have been intact.
_CLEAN_AFTER = 64
# Random bytes can pass for a packet with one wrong bit. So repair stops once this many strangers, which are damaged
# or foreign packets, have come without a repairable one or a clean spell between them.
_MOST_STRANGERS_FOR_REPAIR = 16
# A run's next packet may be up to so many numbers on, and so many runs are followed at a time.
_RUN_REACH, _MOST_RUNS = 4, 16
# The packets that it takes to move ahead, and to move back
_RUN_AHEAD, _RUN_BACK = 3, 8
# Old numbers from the middle of a stream are taken for repeats, unless they go on for this long.
_LONGEST_REPEAT_S = 2.0
# Late packets that keep pace with the misses for this long will never catch up, so their delay is accepted.
_LONGEST_LAG_S = 0.1
# After a longer outage the sender counts as a new one, since the missing frames would fill the memory.
_LONGEST_OUTAGE_S = 3600
# A packet that is at most this far behind the newest one is a plain repeat, and no sign of a noisy link.
_RECENT = 256


class Delivery(NamedTuple):
    """Packets to decode in turn, each with its number. Numbers count on past the wrap."""

    packets: list[tuple[int, bytes]]
    # The packet whose frames the output needs next. Earlier packets only bring the decoder up to date.
    due: int
    # Whether the decoder's past is of no use for these packets
    is_new_start: bool


@dataclass
class _Run:
    # The receiver's count of misses at the run's first packet and at its last
    first_misses: int
    last_misses: int
    # The packets that each came after a miss, and the latest ones in a row that came without
    paced: int = 0
    rushed: int = 0
    packets: list[tuple[int, bytes]] = field(default_factory=list)

    def add(self, number: int, packet: bytes, misses: int) -> None:
        self.rushed = 0 if misses > self.last_misses else self.rushed + 1
        self.paced = 0 if self.rushed > _RUN_REACH else self.paced + (self.rushed == 0)
        self.last_misses = misses
        self.packets.append((number, packet))


class Sequencer:
    """Follows one sender. The output has exactly one packet's frames for each step of `due`."""

    def __init__(self, format: PacketFormat, packet_s: float) -> None:
        self._format = format
        self._longest_repeat = max(round(_LONGEST_REPEAT_S / packet_s), _RUN_BACK)
        self._longest_lag = max(round(_LONGEST_LAG_S / packet_s), _RUN_BACK)
        self._longest_outage = round(_LONGEST_OUTAGE_S / packet_s)
        self.due = 0
        # The newest packet that was believed
        self.newest: int | None = None
        # Above 0 until the link is clean again
        self.doubt = 0
        self._strangers = self._misses = 0
        # Packets of no use since the last good one, less those whose time is known to have passed
        self._unplaced = 0
        # By the number of their last packet
        self._runs: dict[int, _Run] = {}
        # From before the last move back: the newest packet, and by how much `due` fell
        self._former: tuple[int, int] | None = None

    def miss(self) -> None:
        """The time of the packet that was due has passed."""
        self.due, self._misses, self._unplaced = self.due + 1, self._misses + 1, max(self._unplaced - 1, 0)

    def step_on(self) -> int:
        """In place of `take` for an intact packet that is due, just after another on a clean link. Gives `due`."""
        self.newest = self.due
        self.due += 1
        return self.due

    def take(self, packet: bytes) -> Delivery | None:
        number, due = self._format.number_of(packet), self.due
        if number == due % NUMBER_COUNT:
            return self._believe([(due, packet)], due)
        if number is None and not self._format.fits(packet, due):
            return None
        if repaired := self._format.repaired(packet, due):
            is_credible = not self.doubt or self._strangers <= _MOST_STRANGERS_FOR_REPAIR
            self._note_stranger()
            self._strangers = 0
            return self._believe([(due, repaired)], due) if is_credible else None
        if number is None:
            self._note_stranger()
            return None
        number = due + (number - due + NUMBER_COUNT // 2) % NUMBER_COUNT - NUMBER_COUNT // 2
        if due < number <= due + self._plausible_gap():
            return self._believe([(number, packet)], due)
        if self.newest is None and number == 0 and not self.doubt:
            return self._believe([(0, packet)], 0, is_new_start=True)
        return self._follow(self._extend_run(number, packet))

    def _plausible_gap(self) -> int:
        if self.newest is None:
            return min(self._unplaced, _NEAR)
        return min(self._unplaced + 1, _NEAR) if self.doubt else _NEAR

    def _note_stranger(self) -> None:
        self._strangers = self._strangers + 1 if self.doubt else 1
        self._unplaced, self.doubt = self._unplaced + 1, _CLEAN_AFTER

    def _extend_run(self, number: int, packet: bytes) -> _Run:
        for last in range(number - 1, number - 1 - _RUN_REACH, -1):
            if (run := self._runs.pop(last, None)) and len(run.packets) < self._longest_repeat:
                break
        else:
            run = _Run(self._misses, self._misses)
            if self.newest is None or not self.newest - _RECENT <= number < self.due:
                self._note_stranger()
        run.add(number, packet, self._misses)
        # A repeat of a run's last packet must not replace the run.
        self._runs.setdefault(number, run)
        if len(self._runs) > _MOST_RUNS:
            del self._runs[next(iter(self._runs))]
        return run

    def _follow(self, run: _Run) -> Delivery | None:
        """Move to the run's numbers, if it has proved enough."""
        packets, first, last = run.packets, run.packets[0][0], run.packets[-1][0]
        if len(packets) < _RUN_AHEAD:
            return None
        if self.newest is None:
            # The packets before these were either damaged, or sent before the receiver was listening.
            if self.due <= first < self.due + self._unplaced:
                return self._believe(packets, self.due)
            return self._start_anew(run)
        if first > self.due + self._longest_outage:
            return self._start_anew(run)
        if last >= self.due:
            return self._move_ahead(packets)
        # Packets that catch up after a stall come faster than their time passes, and so do most repeats.
        keeps_time = run.paced >= self._longest_lag
        is_restart = last <= self.newest and (0 <= first < _NEAR or len(packets) >= self._longest_repeat)
        if len(packets) < _RUN_BACK or not (keeps_time or is_restart):
            return None
        newest, due = self.newest, self.due
        delivery = self._start_anew(run)
        self._former = newest, due - delivery.due
        return delivery

    def _move_ahead(self, packets: list[tuple[int, bytes]]) -> Delivery:
        first = packets[0][0]
        if self._former:
            newest, fall = self._former
            if 0 < first - newest <= _RUN_REACH or abs(first - self.due - fall) <= _RUN_REACH:
                # The seeming restart was a replay of old packets, and the frames given for it count as time passed.
                self._former = None
                return self._believe(packets, self.due + fall, is_new_start=True)
        return self._believe(packets, self.due)

    def _start_anew(self, run: _Run) -> Delivery:
        first, last = run.packets[0][0], run.packets[-1][0]
        due = last if run.paced >= self._longest_lag else min(first + self._misses - run.first_misses, last)
        return self._believe(run.packets, due, is_new_start=True)

    def _believe(self, packets: list[tuple[int, bytes]], due: int, is_new_start: bool = False) -> Delivery:
        self.newest = newest = packets[-1][0]
        self.due, self._unplaced = newest + 1 if newest >= due else due, 0
        if self.doubt:
            self.doubt -= 1
        if self._runs:
            self._runs.clear()
        return Delivery(packets, due, is_new_start)
