"""Lay a sequence of frames on a map: lock on, follow, and find the place again when it is lost."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from skytally.errors import InputError
from skytally.geo.homography import similarity
from skytally.positioning.finding import Finder, Found, hinted_stage, wider_stages
from skytally.positioning.following import Lay, follow
from skytally.positioning.frames import Frame, heading_and_width
from skytally.positioning.map_index import Bounds, MapIndex

# A weak match becomes a lock if it goes on matching until the view has changed this many times.
HOPEFUL_STRENGTH, PROVING_SIDES = 4.2, 1.6
SAME_PLACE_IN_SIDES = 0.15
SEARCH_EVERY_S = 0.4
# Wide searches are rationed, in poses tried: what may be spent at once, and what each frame adds.
MAX_CREDIT, CREDIT_PER_FRAME = 3e8, 2e6
MAX_WAITING_FRAMES = 3000

Waiting = list[tuple[Frame, Lay | None]]


def find_alone(index: MapIndex, frame: Frame, bounds: Bounds, pool: Executor) -> Lay | None:
    if frame.is_blank or not frame.looks_at_ground:
        return None
    finder, hinted = Finder(index, frame, pool), frame.hinted_heading_and_width()
    for stage in filter(None, (hinted_stage(frame, *hinted), *wider_stages(frame, *hinted))):
        finder.run(stage, bounds)
        if (found := finder.settled()) and found.is_sure:
            return Lay(frame, found.fit.homography, found.fit)
    return None


class Tracker:
    """Uses only the past. `first_bounds` narrows the search until the first fix."""

    def __init__(self, index: MapIndex, first_bounds: Bounds, pool: Executor) -> None:
        self._index, self._bounds, self._pool = index, first_bounds, pool
        self._last: Lay | None = None
        self._last_fix: Lay | None = None
        self._hopeful: tuple[Lay, np.ndarray] | None = None  # and where it began
        self._credit, self._stage_number, self._searched_s = MAX_CREDIT, 0, -np.inf

    def _expected(self, frame: Frame) -> tuple[float | None, float | None]:
        """The hinted heading and width, less the bias that they had at the last fix."""
        heading_deg, width_m = frame.hinted_heading_and_width()
        if self._last_fix:
            true_deg, true_m = heading_and_width(self._last_fix.homography)
            told_deg, told_m = self._last_fix.frame.hinted_heading_and_width()
            if heading_deg is not None and told_deg is not None:
                bias_deg = (true_deg - told_deg + 180) % 360 - 180
                heading_deg += bias_deg if abs(bias_deg) < 30 else 0
            width_m = width_m * true_m / told_m if width_m and told_m else true_m
        return heading_deg, width_m

    def _search(self, frame: Frame) -> Found | None:
        self._searched_s = frame.time_s
        finder, expected = Finder(self._index, frame, self._pool), self._expected(frame)
        if stage := hinted_stage(frame, *expected):
            finder.run(stage, self._bounds)
        stages = list(wider_stages(frame, *expected))
        for _ in stages:
            if finder.is_sure or self._credit <= 0:
                break
            spent = finder.work
            finder.run(stages[self._stage_number % len(stages)], self._bounds)
            self._credit -= finder.work - spent
            self._stage_number += 1
        else:
            self._credit = self._credit if finder.is_sure else min(self._credit, 0)
        return finder.settled()

    def _proven(self, frame: Frame) -> Lay | None:
        if self._hopeful is None:
            return None
        (last, start_m), self._hopeful = self._hopeful, None
        lay = follow(self._index, last, frame, self._pool)
        if lay is None or lay.unchecked_m > 0.25 * frame.size_m(lay.homography) or lay.unseen_s:
            return None
        if lay.fit and np.linalg.norm(lay.centre_m - start_m) > PROVING_SIDES * frame.size_m(
            lay.homography
        ):
            return lay
        self._hopeful = lay, start_m
        return None

    def update(self, frame: Frame) -> Lay | None:
        self._credit = min(MAX_CREDIT, self._credit + CREDIT_PER_FRAME)
        if not frame.looks_at_ground:
            self._last = self._hopeful = None
            return None
        lay = (self._last and follow(self._index, self._last, frame, self._pool)) or self._proven(
            frame
        )
        is_adrift = lay is None or (
            not lay.fit and lay.drift_m > 0.3 * frame.size_m(lay.homography)
        )
        is_due = not 0 < frame.time_s - self._searched_s < SEARCH_EVERY_S
        if is_adrift and is_due and not frame.is_blank and (found := self._search(frame)):
            laid = Lay(frame, found.fit.homography, found.fit)
            if found.is_sure:
                lay = laid
            elif lay is None and self._hopeful is None and found.fit.strength > HOPEFUL_STRENGTH:
                self._hopeful = laid, laid.centre_m
        if lay and lay.fit:
            self._last_fix, self._hopeful, self._stage_number = lay, None, 0
            self._bounds = self._index.bounds
        self._last = lay
        return lay


def _combined(forward: Lay | None, backward: Lay | None) -> Lay | None:
    if forward is None or backward is None or backward.fit:
        return backward or forward
    gap_m = backward.centre_m - forward.centre_m
    apart_m, allowed_m = float(np.linalg.norm(gap_m)), forward.drift_m + backward.drift_m
    if apart_m > allowed_m + SAME_PLACE_IN_SIDES * forward.frame.size_m(forward.homography):
        return None  # One of them has followed something else.
    share = forward.drift_m**2 / (forward.drift_m**2 + backward.drift_m**2)
    surer, move_m = (forward, share * gap_m) if share < 0.5 else (backward, (share - 1) * gap_m)
    drift_m = apart_m if apart_m > allowed_m else surer.drift_m
    return replace(surer, homography=similarity(0, 1, move_m) @ surer.homography, drift_m=drift_m)


def _follow_back(index: MapIndex, waiting: Waiting, fix: Lay, pool: Executor) -> None:
    later = fix
    for row in reversed(range(len(waiting))):
        frame, forward = waiting[row]
        backward = follow(index, later, frame, pool) if frame.looks_at_ground else None
        if later is not fix:
            later.frame.shelve()
        if backward is None:
            return
        waiting[row], later = (frame, _combined(forward, backward)), backward


def lay_both_ways(
    index: MapIndex, frames: Iterable[Frame], first_bounds: Bounds, pool: Executor
) -> Iterator[tuple[Frame, Lay | None]]:
    """For a file: after each gap, the fix that ends it is followed back through it."""
    tracker = Tracker(index, first_bounds, pool)
    waiting: Waiting = []
    try:
        for frame in frames:
            lay = tracker.update(frame)
            if waiting:
                waiting[-1][0].shelve()
            if lay and lay.fit:
                _follow_back(index, waiting, lay, pool)
            waiting.append((frame, lay))
            while len(waiting) > (0 if lay and lay.fit else MAX_WAITING_FRAMES):
                yield waiting.pop(0)
    except (KeyboardInterrupt, InputError):
        yield from waiting
        raise
    yield from waiting
