"""The rules of the join, over a log of entries in order of arrival. An entry is a round or a waiting label.

Entries are stamped with the clock, which never goes back, so waits end in log order. Whether an id is still known
depends only on its entry's number and stamp, never on when the log was last compacted.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .clock import NO_TIME
from .jit import helper, lean
from .prefetch import prefetch
from .rows import Floats, Ints

# Kinds of record. An OWN_LABEL is one that a feed makes for itself. The next two come only where shards go by key: an
# event that another shard serves, and a label that another shard answers for if it finds no event.
EVENT, EVENT_WITH_BAD_LABEL, LABEL, BAD_EVENT, BAD_LABEL, OWN_LABEL, EVENT_ELSEWHERE, GUEST_LABEL, TICK = range(9)

# Statuses of an entry; the first four are live. A LATE label waits only for an event with its very timestamp.
# A GUEST is an early guest label, which is not counted until its event turns out to be ours.
WAITING, HOLDING, EARLY, LATE, SCORED, EXPIRED, GONE, ELSEWHERE, GUEST = range(9)

# How several labels of one round combine. Under AT_ONCE the first is learned without waiting.
AT_ONCE, FIRST, LAST, SUM = range(4)

# What became of a label that is reported back.
RELEASED, NO_EVENT, TOO_LATE, TOO_MANY_EARLY, ROUND_EVICTED = range(5)

# The tally. The counts come first, in the order of COUNT_NAMES.
COUNT_NAMES = (
    "events", "predictions", "duplicate_events", "dead_events", "joined", "defaulted", "expired", "pending",
    "labels", "held", "early", "duplicate_labels", "unmatched", "dead_labels", "evicted",
)  # fmt: skip
EVENTS, PREDICTIONS, DUPLICATE_EVENTS, DEAD_EVENTS, JOINED, DEFAULTED, N_EXPIRED, PENDING = range(8)
LABELS, HELD, N_EARLY, DUPLICATE_LABELS, UNMATCHED, DEAD_LABELS, EVICTED = range(8, 15)
CLOCK, UNSAFE_BEFORE, NUMBERED, PENDING_FEATURES, LENGTH = range(15, 20)
OLDEST, OLDEST_LATE, OLDEST_ROUND, OLDEST_EARLY = range(20, 24)  # Cursors, which may restart from 0 at any time.
N_PLAN, N_SCORED, N_REPORTS, TALLY = range(24, 28)

AHEAD = 8  # Records.


class Log(NamedTuple):
    ids: Ints  # 128-bit hashes, in two columns.
    numbers: Ints
    stamps: Ints
    statuses: NDArray[np.uint8]
    sizes: NDArray[np.int32]  # A round's count of features.
    labels: Floats
    origins: Ints  # Where a held label came from.


class Rules(NamedTuple):
    wait: int
    default: float  # NaN for none.
    combine: int
    expects_labels: bool
    max_pending: int
    max_pending_features: int
    max_early: int
    remembered: int


class Records(NamedTuple):
    kinds: NDArray[np.uint8]
    ids: Ints
    times: Ints
    labels: Floats  # NaN: an event has none, a label withdraws.
    origins: Ints
    sizes: NDArray[np.int32]


class Results(NamedTuple):
    plan: Ints  # A record's position to predict it, or ~i to learn the i-th scored round.
    numbers: Ints  # By position: the entry that a record opened, or -1.
    delays: Ints  # By position: how long after its event a label came, or -1.
    scored_numbers: Ints
    scored_labels: Floats
    reports: Ints  # Rows of a label's fate and its entry's number, ~position, or (for ROUND_EVICTED) origin.


@helper
def _place(index: NDArray[np.int32], ids: Ints, first: int, second: int) -> int:
    mask = len(index) - 1
    place = first & mask
    while index[place] >= 0 and (ids[index[place], 0] != first or ids[index[place], 1] != second):
        place = (place + 1) & mask
    return place


@helper
def _look_ahead(index: NDArray[np.int32], known: Ints, coming: Ints, at: int) -> None:
    """Has the places of the next ids fetched, and then the entries that are found there."""
    if at + 2 * AHEAD < len(coming):
        prefetch(index, coming[at + 2 * AHEAD, 0] & (len(index) - 1))
        prefetch(known, 2 * index[coming[at + AHEAD, 0] & (len(index) - 1)])


@lean
def reindex(index: NDArray[np.int32], ids: Ints, length: int) -> None:
    for entry in range(length):
        _look_ahead(index, ids, ids, entry)
        index[_place(index, ids, ids[entry, 0], ids[entry, 1])] = entry


@helper
def _report(tally: Ints, out: Results, fate: int, who: int) -> None:
    out.reports[tally[N_REPORTS], 0], out.reports[tally[N_REPORTS], 1] = fate, who
    tally[N_REPORTS] += 1
    tally[UNMATCHED] += fate != RELEASED


@helper
def _close_round(log: Log, tally: Ints, out: Results, entry: int, outcome: int, label: float) -> None:
    tally[outcome] += 1
    tally[PENDING] -= 1
    tally[PENDING_FEATURES] -= log.sizes[entry]
    if log.statuses[entry] == HOLDING:
        tally[HELD] -= 1
        log.labels[entry] = log.origins[entry] = 0
    log.statuses[entry] = EXPIRED if outcome == N_EXPIRED else SCORED
    if outcome != N_EXPIRED:
        out.plan[tally[N_PLAN]] = ~tally[N_SCORED]
        out.scored_numbers[tally[N_SCORED]], out.scored_labels[tally[N_SCORED]] = log.numbers[entry], label
        tally[N_PLAN] += 1
        tally[N_SCORED] += 1


@helper
def _close_early(log: Log, tally: Ints, out: Results, entry: int, fate: int) -> None:
    tally[N_EARLY] -= 1
    log.statuses[entry] = EXPIRED if fate == TOO_LATE else GONE
    log.labels[entry] = log.origins[entry] = 0
    _report(tally, out, fate, log.numbers[entry])


@helper
def _end_wait(log: Log, rules: Rules, tally: Ints, out: Results, entry: int) -> None:
    status = log.statuses[entry]
    if status == EARLY:
        _close_early(log, tally, out, entry, NO_EVENT)
    elif status <= HOLDING:
        lost = math.isnan(rules.default) or log.stamps[entry] < tally[UNSAFE_BEFORE]
        outcome = JOINED if status == HOLDING else N_EXPIRED if lost else DEFAULTED
        _close_round(log, tally, out, entry, outcome, log.labels[entry] if status == HOLDING else rules.default)


@helper
def _tidy_one(log: Log, rules: Rules, tally: Ints, out: Results, ending: bool) -> bool:
    """Does one thing that the limits or the clock call for. Returns False if there is none."""
    length, clock = tally[LENGTH], tally[CLOCK]
    if tally[PENDING] > rules.max_pending or tally[PENDING_FEATURES] > rules.max_pending_features:
        entry = tally[OLDEST_ROUND]
        tally[OLDEST_ROUND] += 1
        if log.statuses[entry] == HOLDING:  # Learning only the labels that came fast would bias the model.
            _report(tally, out, ROUND_EVICTED, log.origins[entry])
        if log.statuses[entry] <= HOLDING:
            _close_round(log, tally, out, entry, N_EXPIRED, math.nan)
            tally[EVICTED] += 1
    elif tally[N_EARLY] > rules.max_early:
        entry = tally[OLDEST_EARLY]
        tally[OLDEST_EARLY] += 1
        if EARLY <= log.statuses[entry] <= LATE:
            _close_early(log, tally, out, entry, TOO_MANY_EARLY)
    elif tally[OLDEST_LATE] < length and (ending or log.stamps[tally[OLDEST_LATE]] < clock):
        if log.statuses[tally[OLDEST_LATE]] == LATE:
            _close_early(log, tally, out, tally[OLDEST_LATE], TOO_LATE)
        tally[OLDEST_LATE] += 1
    elif tally[OLDEST] < length and (ending or log.stamps[tally[OLDEST]] + rules.wait < clock):
        _end_wait(log, rules, tally, out, tally[OLDEST])
        tally[OLDEST] += 1
    else:
        return False
    return True


@helper
def _open(log: Log, tally: Ints, records: Records, at: int, status: int) -> int:
    entry = tally[LENGTH]
    log.ids[entry, 0], log.ids[entry, 1] = records.ids[at, 0], records.ids[at, 1]
    log.numbers[entry], log.stamps[entry] = tally[NUMBERED], tally[CLOCK]
    log.statuses[entry], log.sizes[entry] = status, records.sizes[at]
    tally[LENGTH] += 1
    tally[NUMBERED] += 1
    return entry


@helper
def _combined(rules: Rules, old: float, new: float) -> float:
    if math.isnan(new) or rules.combine == LAST:
        return new
    return old + new if rules.combine == SUM else old


@helper
def _attach(log: Log, rules: Rules, tally: Ints, out: Results, entry: int, label: float, origin: int) -> None:
    """Gives a label to a round that is within its wait."""
    status = log.statuses[entry]
    if status == SCORED:
        tally[DUPLICATE_LABELS] += 1
    elif rules.combine == AT_ONCE:
        _close_round(log, tally, out, entry, JOINED, label)
    else:
        withdrawn = math.isnan(label)
        tally[DUPLICATE_LABELS] += (status == HOLDING) + withdrawn
        tally[HELD] += (not withdrawn) - (status == HOLDING)
        log.statuses[entry] = WAITING if withdrawn else HOLDING
        log.labels[entry] = _combined(rules, log.labels[entry], label) if status == HOLDING else label
        log.origins[entry] = origin


@helper
def _event(log: Log, rules: Rules, tally: Ints, records: Records, out: Results, at: int, old: int) -> int:
    """Returns the entry that now stands for the id. `old` is the one that did, or -1."""
    guest = old >= 0 and log.statuses[old] == GUEST
    early = guest or (old >= 0 and EARLY <= log.statuses[old] <= LATE)
    if records.kinds[at] == EVENT_ELSEWHERE:
        if old >= 0 and not early and log.stamps[old] + rules.wait >= tally[CLOCK]:
            return old
        if early and not guest:  # The shard that has the event counts its label from here on.
            _close_early(log, tally, out, old, RELEASED)
            tally[LABELS] -= 1
        return _open(log, tally, records, at, ELSEWHERE)
    bad_label = records.kinds[at] == EVENT_WITH_BAD_LABEL
    riding = not math.isnan(records.labels[at])
    tally[EVENTS] += 1
    tally[LABELS] += riding + bad_label + guest
    tally[DEAD_LABELS] += bad_label
    if old >= 0 and not early and log.stamps[old] + rules.wait >= tally[CLOCK]:
        tally[DUPLICATE_EVENTS] += 1
        tally[DUPLICATE_LABELS] += riding
        return old
    entry = _open(log, tally, records, at, WAITING)
    out.numbers[at], out.plan[tally[N_PLAN]] = log.numbers[entry], at
    tally[N_PLAN] += 1
    tally[PREDICTIONS] += 1
    tally[PENDING] += 1
    tally[PENDING_FEATURES] += records.sizes[at]
    if early:
        _attach(log, rules, tally, out, entry, log.labels[old], log.origins[old])
    if early and not guest:
        _close_early(log, tally, out, old, RELEASED)
    if riding:
        _attach(log, rules, tally, out, entry, records.labels[at], records.origins[at])
    if early or riding:
        out.delays[at] = 0
    elif not rules.expects_labels and (bad_label or rules.combine == AT_ONCE):
        _close_round(log, tally, out, entry, N_EXPIRED, math.nan)
    return entry


@helper
def _label(log: Log, rules: Rules, tally: Ints, records: Records, out: Results, at: int, old: int) -> int:
    label, status = records.labels[at], EARLY
    if old >= 0 and log.statuses[old] == ELSEWHERE:
        return old
    if old >= 0 and log.statuses[old] == GUEST:
        log.labels[old] = log.labels[old] if rules.combine == AT_ONCE else _combined(rules, log.labels[old], label)
        log.statuses[old] = GONE if math.isnan(log.labels[old]) else GUEST
        return old
    if old < 0 and records.kinds[at] == GUEST_LABEL:
        entry = _open(log, tally, records, at, GONE if math.isnan(label) else GUEST)
        log.labels[entry], log.origins[entry] = label, records.origins[at]
        return entry
    if records.kinds[at] == OWN_LABEL and (old < 0 or log.statuses[old] != WAITING):
        return old
    if records.kinds[at] == OWN_LABEL and math.isnan(label):
        _close_round(log, tally, out, old, N_EXPIRED, math.nan)
        return old
    tally[LABELS] += 1
    if old >= 0 and EARLY <= log.statuses[old] <= LATE:
        tally[DUPLICATE_LABELS] += 1
        if rules.combine == AT_ONCE:
            return old
        label, status = _combined(rules, log.labels[old], label), int(log.statuses[old])
        _close_early(log, tally, out, old, RELEASED)
    elif old >= 0 and log.stamps[old] + rules.wait < tally[CLOCK]:
        status = LATE
    elif old >= 0:
        if log.statuses[old] == EXPIRED:
            _report(tally, out, TOO_LATE, ~at)
            return old
        if log.statuses[old] == WAITING:
            out.delays[at] = tally[CLOCK] - log.stamps[old]
        _attach(log, rules, tally, out, old, label, records.origins[at])
        return old
    if math.isnan(label):
        tally[DUPLICATE_LABELS] += 1
        return old
    entry = _open(log, tally, records, at, status)
    log.labels[entry], log.origins[entry] = label, records.origins[at]
    out.numbers[at] = log.numbers[entry]
    tally[N_EARLY] += 1
    return entry


@helper
def _is_known(log: Log, rules: Rules, tally: Ints, entry: int) -> bool:
    """Finished rounds are remembered for a second wait, only to tell a late label from an early one."""
    if log.statuses[entry] <= LATE:
        return True
    recent = log.numbers[entry] >= tally[NUMBERED] - rules.remembered
    waits = 1 if log.statuses[entry] == GUEST else 2
    recent |= log.statuses[entry] == ELSEWHERE and log.numbers[entry] >= tally[NUMBERED] - rules.max_pending
    return log.statuses[entry] != GONE and recent and log.stamps[entry] + waits * rules.wait >= tally[CLOCK]


@lean
def find_repeats(
    log: Log, index: NDArray[np.int32], rules: Rules, tally: Ints, ids: Ints, times: Ints, out: NDArray[np.bool_]
) -> None:
    """Which of these events would be duplicates of ones that the log already holds."""
    for at in range(len(out)):
        old = index[_place(index, log.ids, ids[at, 0], ids[at, 1])]
        out[at] = old >= 0 and _is_known(log, rules, tally, old) and log.stamps[old] + rules.wait >= times[at]


@lean
def find_known(log: Log, rules: Rules, tally: Ints, known: NDArray[np.bool_]) -> None:
    for entry in range(len(known)):
        known[entry] = _is_known(log, rules, tally, entry)


@lean
def advance(
    log: Log, index: NDArray[np.int32], rules: Rules, tally: Ints, records: Records, at: int, ending: bool, out: Results
) -> int:
    """Takes records from position `at` until `out` is full. Returns the next position, or -1 when nothing is left."""
    tally[N_PLAN] = tally[N_SCORED] = tally[N_REPORTS] = 0
    while tally[N_SCORED] < len(out.scored_numbers) and tally[N_REPORTS] < len(out.reports):
        if _tidy_one(log, rules, tally, out, ending):
            continue
        if at == len(records.kinds):
            return -1
        kind = records.kinds[at]
        if kind == BAD_EVENT:
            tally[EVENTS] += 1
            tally[DEAD_EVENTS] += 1
        elif kind == BAD_LABEL:
            tally[LABELS] += 1
            tally[DEAD_LABELS] += 1
        elif records.times[at] > tally[CLOCK]:
            if tally[CLOCK] == NO_TIME:  # What came before the first time waits from then.
                for entry in range(tally[LENGTH]):
                    log.stamps[entry] = records.times[at]
            tally[CLOCK] = records.times[at]
            continue
        elif kind != TICK:
            _look_ahead(index, log.ids, records.ids, at)
            place = _place(index, log.ids, records.ids[at, 0], records.ids[at, 1])
            old = index[place] if index[place] >= 0 and _is_known(log, rules, tally, index[place]) else -1
            if kind in (LABEL, OWN_LABEL, GUEST_LABEL):
                entry = _label(log, rules, tally, records, out, at, old)
            else:
                entry = _event(log, rules, tally, records, out, at, old)
            if entry >= 0:
                index[place] = entry
        at += 1
    return at
