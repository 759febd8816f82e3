"""Find long ids that a spreadsheet or a float has rounded, in all rows or in a few.

Any true id may end in 000, so one id proves nothing. Each test asks whether chance explains what it sees.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from spiked.importing._errors import DataError, listing, option

LOST_DIGITS = "which loses its last digits; export the ids again, as text or 64-bit integers"
_LONG = 10**15
_POWERS = 10 ** np.arange(20, dtype=np.uint64)


def _steps(ids: NDArray[np.uint64]) -> Iterator[NDArray[np.uint64]]:
    """What each id would be a multiple of: in a spreadsheet, in a printed float, and in a float."""
    digits = np.searchsorted(_POWERS, ids, side="right")
    for kept in (15, 16):
        yield _POWERS[np.maximum(digits - kept, 0)]
    yield np.maximum(np.spacing(ids.astype(np.float64)), 1).astype(np.uint64)


def _is_unlikely(seen: int, expected: float, chance: float) -> bool:
    """Whether a Poisson count is this high with less than that chance.

    Real ids are not quite uniform, so less than twice the expected count proves nothing.
    """
    if seen <= 2 * expected:
        return False
    exactly = seen * math.log(expected) - expected - math.lgamma(seen + 1)
    return exactly - math.log1p(-expected / (seen + 1)) < math.log(chance)


def _refusal(place: str, ids: NDArray[np.uint64]) -> DataError:
    return DataError(
        f"{place}: ids such as {listing(ids, 3)} end as when a spreadsheet or a float has rounded "
        f"them, {LOST_DIGITS}. If they are right, pass {option('id_kind', 'integers')}"
    )


def refuse_rounded(distinct: NDArray[np.uint64], place: str) -> None:
    """Refuses too many round ids, and round ids that lie oddly close to others."""
    ids = np.sort(distinct[distinct >= _LONG])
    for steps in _steps(ids):
        is_round = (ids % steps == 0) & (steps > 1)
        if not is_round.any():
            continue
        expected = float((1 / steps[steps > 1]).sum())
        if _is_unlikely(int(is_round.sum()), expected, 1e-5):
            raise _refusal(place, ids[is_round])
        close = np.diff(ids) < steps[1:]
        has_twin = np.append(close, False) | np.append(False, close)
        if (twins := is_round & has_twin).any():
            if_spread_evenly = 2 * float(steps.sum()) / float(ids[-1] - ids[0])
            by_chance = min(1, max(if_spread_evenly, (has_twin.sum() - 2 * twins.sum()) / len(ids)))
            if _is_unlikely(int(twins.sum()), expected * by_chance, 2e-4):
                raise _refusal(place, ids[twins])


def refuse_rounded_rows(
    ids: NDArray[np.uint64], sources: NDArray[np.int32], targets: NDArray[np.int32], place: str
) -> None:
    """Rounded rows join round ids only to each other, which shows even among many true ids."""
    kinds = list(_steps(ids))
    flags = np.zeros(len(ids), np.uint8)
    for bit, steps in enumerate(kinds):
        flags[(ids % steps == 0) & (steps > 1)] |= 1 << bit
    if not flags.any():
        return
    rows = np.flatnonzero(flags.take(sources) | flags.take(targets))
    ends = np.stack([sources[rows], targets[rows]])
    ends = ends[:, ends[0] != ends[1]]
    for bit, steps in enumerate(kinds):
        both = (flags[ends] >> bit & 1).all(axis=0)
        apart = np.setdiff1d(ends[:, both], ends[:, ~both])
        expected = float((1 / steps[steps > 1].astype(float) ** 2).sum()) / 2
        if _is_unlikely(len(apart) // 2, expected, 1e-5):
            raise _refusal(place, ids[apart])
