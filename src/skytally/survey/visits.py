"""Split photos into visits by the time that they were taken."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

import shapely

from skytally.survey.views import View

MIN_GAP = timedelta(minutes=3)
# A pause to change batteries is followed by new ground; a new visit by the same ground.
MIN_REPEATED_SHARE = 0.5


def number_visits(views: Sequence[View], covered: Sequence[shapely.Geometry]) -> list[int]:
    """Each view's visit, from 0. Views with no time join the only visit, or else come first."""
    timed = sorted(
        (view.time, row) for row, view in enumerate(views) if view.time and view.is_located
    )
    flights = [[row] for _, row in timed[:1]]
    for (earlier, _), (later, row) in pairwise(timed):
        if later - earlier > MIN_GAP:
            flights.append([])
        flights[-1].append(row)
    visit_of: dict[int, int] = {}
    visit, seen = 0, shapely.Polygon()
    for rows in flights if len(flights) > 1 else ():
        ground = shapely.union_all([covered[row] for row in rows])
        if ground.intersection(seen).area > MIN_REPEATED_SHARE * ground.area:
            visit, seen = visit + 1, shapely.Polygon()
        seen = seen.union(ground)
        visit_of |= dict.fromkeys(rows, visit)
    first = int(visit > 0 and any(view.is_located and not view.time for view in views))
    return [visit_of.get(row, -first) + first for row in range(len(views))]
