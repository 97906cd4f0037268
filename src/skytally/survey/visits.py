"""Split photos into visits by the time that they were taken."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import shapely

from skytally.geo.earth import MapFrame
from skytally.geo.placement import CameraPlacement
from skytally.survey.alignment import span_m
from skytally.survey.views import View

PAUSE, LONG_PAUSE = timedelta(minutes=3), timedelta(minutes=45)
MIN_REPEATED_SHARE = 0.5
# As shares of a photo's span: the widest gap between strips, and how far a repeat may stray.
_STRIP_GAP, _STRAY, _STRAY_AFTER_LONG_PAUSE = 0.7, 0.08, 0.4


def _flies_again(
    earlier: Sequence[CameraPlacement], later: Sequence[CameraPlacement], stray: float
) -> bool:
    """After a change of batteries the drone goes on beside its last strip, not among them."""
    frame, reach_m = MapFrame(*later[0].camera_lonlat), span_m(later[0])
    before, after = (
        frame.project(np.array([one.camera_lonlat for one in part])) for part in (earlier, later)
    )
    round_m = _STRIP_GAP * reach_m / 2
    flown = shapely.union_all(shapely.buffer(shapely.points(before), round_m, quad_segs=4)).buffer(
        stray * reach_m - round_m
    )
    return bool(shapely.contains_xy(flown, *after.T).mean() > MIN_REPEATED_SHARE)


def number_visits(views: Sequence[View], gap: timedelta | None) -> list[int]:
    """Each view's visit, from 0. With a `gap`, every longer pause starts one, and nothing else.

    Views with no time join the only visit, or else come first.
    """
    timed: list[tuple[datetime, int, CameraPlacement]] = sorted(
        (view.time, row, view.placement)
        for row, view in enumerate(views)
        if view.time and view.is_located and isinstance(view.placement, CameraPlacement)
    )
    starts = [n for n in range(1, len(timed)) if timed[n][0] - timed[n - 1][0] > (gap or PAUSE)]
    cameras = [camera for _, _, camera in timed]
    visit_of: dict[int, int] = {}
    visit = visit_start = 0
    for start, stop in pairwise([0, *starts, len(timed)]):
        if start:
            is_long = timed[start][0] - timed[start - 1][0] > LONG_PAUSE
            stray = _STRAY_AFTER_LONG_PAUSE if is_long else _STRAY
            if gap or _flies_again(cameras[visit_start:start], cameras[start:stop], stray):
                visit, visit_start = visit + 1, start
        visit_of |= {row: visit for _, row, _ in timed[start:stop]}
    first = int(visit > 0 and any(view.is_located and not view.time for view in views))
    return [visit_of.get(row, -first) + first for row in range(len(views))]
