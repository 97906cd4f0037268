"""Join the pieces of one vehicle's track across the times when it was hidden or missed."""

from collections.abc import Sequence

import numpy as np

from skytally.tracking.observations import OBSERVATION, unlikeness, whole_centres

END_S = 0.8  # of each end of a piece gives its place and velocity
MAX_COST, MAX_DRIVEN_S, MAX_WAITED_S, MAX_PARKED_S = 14.0, 6.0, 150.0, 1800.0
# In lengths, and lengths a second.
STILL_SPEED, MAX_WAITING_REACH = 0.15, 4.0
_WAITING_COST, _MAX_SIGMA = 8.0, 2.0
_END = np.dtype([
    ("time_s", "f8"), ("xy", "f8", 2), ("velocity", "f8", 2), ("speed_sigma", "f8"),
    ("look", OBSERVATION), ("is_at_edge", "?"), ("take", "i4"),
])  # fmt: skip


def _end(rows: np.ndarray, times_s: np.ndarray, take: int) -> tuple[object, ...]:
    """The state at the last of these rows."""
    own_s = times_s[rows["sample"]]
    is_whole = ~rows["is_cut"]
    look = rows[-1].copy()
    whole = rows[is_whole][-40:] if is_whole.any() else rows[-40:]
    look["length"], look["is_cut"] = np.median(whole["length"]), not is_whole.any()
    look["colour"], look["axis_rad"] = np.median(whole["colour"], axis=0), whole["axis_rad"][-4:][0]
    ago_s = own_s - own_s[-1]
    is_near = (np.abs(ago_s) <= END_S) | (np.arange(len(rows))[::-1] < 3)
    ago_s, near = ago_s[is_near], rows[is_near]
    # A vehicle that is half hidden gives a short box, whose middle lags.
    is_full = ~near["is_cut"] & (near["length"] > 0.85 * look["length"])
    weight = np.where(is_full, 1.0, 0.15)
    slope = np.column_stack((np.ones_like(ago_s), ago_s)) * weight[:, None]
    covariance = np.linalg.inv(slope.T @ slope + np.diag([0, 1e-4]))
    xy, velocity = covariance @ slope.T @ (whole_centres(near, look["length"]) * weight[:, None])
    speed_sigma = 0.05 * np.sqrt(covariance[1, 1])
    return own_s[-1], xy, velocity, speed_sigma, look, rows["is_cut"][-1], take


def _costs(end: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """That each of `starts` is the vehicle that left off at `end`."""
    length = np.maximum(starts["look"]["length"], end["look"]["length"]).astype(float)
    gap_s, way = starts["time_s"] - end["time_s"], (starts["xy"] - end["xy"]) / length[:, None]
    before, after = end["velocity"] / length[:, None], starts["velocity"] / length[:, None]
    way, before, after = (one[:, 0] + 1j * one[:, 1] for one in (way, before, after))
    axis = np.exp(1j * float(end["look"]["axis_rad"]))
    mean = (before + after) / 2
    heading = np.where(np.abs(mean) > 2 * STILL_SPEED, np.exp(1j * np.angle(mean)), axis)
    doubt = np.hypot(end["speed_sigma"], starts["speed_sigma"])
    is_at_edge = end["is_at_edge"] | starts["is_at_edge"]

    miss = (way - mean * gap_s) / heading
    along_sigma = 0.22 + 0.1 * gap_s**1.5 + doubt * gap_s / 2
    across_sigma = (
        0.1 + 0.08 * is_at_edge + 0.05 * np.abs(way) + 0.12 * np.abs(after - before) * gap_s
    )
    driven = (miss.real / along_sigma) ** 2 + (miss.imag / across_sigma) ** 2
    driven += (np.abs(after - before) / (0.35 + 0.5 * gap_s + doubt)) ** 2
    driven += np.log(along_sigma * across_sigma / 0.022)
    has_left = end["is_at_edge"] & (np.abs(before) > 3 * STILL_SPEED) & (gap_s > 1.5)
    # What comes in where one drove out is in the other lane, not the same one turned round.
    is_oncoming = is_at_edge & ((before * after.conj()).real < -((2 * STILL_SPEED) ** 2))
    driven[(gap_s > MAX_DRIVEN_S) | (along_sigma > _MAX_SIGMA)] = np.inf
    driven[is_oncoming | (has_left & (np.abs(way) < 1))] = np.inf

    # A parked vehicle is where it was, whenever the camera comes back to it.
    is_still = (
        np.maximum(np.abs(before), np.abs(after))
        < STILL_SPEED + np.minimum(2 * doubt, 0.3) + 0.3 * is_at_edge
    )
    offset = way / axis
    parked = (offset.real / (0.14 + 0.16 * is_at_edge)) ** 2 + (offset.imag / 0.11) ** 2 + 1
    parked[~is_still] = np.inf

    # It may also have stopped under a tree, and then come out further along its lane.
    forward = (
        np.exp(1j * np.angle(before))
        if abs(before[0]) > STILL_SPEED
        else axis * np.sign(offset.real + 1e-9)
    )
    ahead = way / forward
    waited = _WAITING_COST + (ahead.imag / (0.15 + 0.08 * np.abs(way))) ** 2 + np.log1p(gap_s) / 2
    is_ahead = (
        (ahead.real > 0)
        & (ahead.real < MAX_WAITING_REACH)
        & ((after / forward).real > -STILL_SPEED)
    )
    could_stop = np.maximum(np.abs(before), np.abs(after)) ** 2 < 1.5 * ahead.real + 0.3
    waited[~(is_ahead & could_stop) | is_at_edge | (gap_s > MAX_WAITED_S) | (gap_s < 1.5)] = np.inf

    cost = np.minimum(np.minimum(driven, parked), waited) + unlikeness(end["look"], starts["look"])
    return np.where(starts["take"] == end["take"], cost, np.inf)


def stitch(
    pieces: Sequence[np.ndarray], takes: Sequence[int], times_s: np.ndarray
) -> list[list[int]]:
    """For each vehicle, the numbers of its pieces in order. `pieces` are in the order begun."""
    pairs = list(zip(pieces, takes, strict=True))
    ends = np.array([_end(rows, times_s, take) for rows, take in pairs], _END)
    starts = np.array([_end(rows[::-1], times_s, take) for rows, take in pairs], _END)
    links = []
    for number, end in enumerate(ends):
        first, last = np.searchsorted(
            starts["time_s"], end["time_s"] + np.array([0, MAX_PARKED_S]), "right"
        )
        reach = (MAX_WAITING_REACH + 2) * end["look"]["length"] + 1.5 * MAX_DRIVEN_S * np.hypot(
            *end["velocity"]
        )
        later = first + np.flatnonzero(
            np.abs(starts["xy"][first:last] - end["xy"]).max(1, initial=0) < reach
        )
        if len(later):
            # Of two like pieces at one parked vehicle's place, the earlier must come first.
            cost = _costs(end, starts[later])
            rank = cost + 1.5 * np.log1p(starts["time_s"][later] - end["time_s"])
            is_possible = cost < MAX_COST
            links += [
                (r, number, n)
                for r, n in zip(
                    rank[is_possible].tolist(), later[is_possible].tolist(), strict=True
                )
            ]
    following, preceded = dict[int, int](), set[int]()
    for _, before, after in sorted(links):
        if before not in following and after not in preceded:
            following[before] = after
            preceded.add(after)
    chains = [[number] for number in range(len(pieces)) if number not in preceded]
    for chain in chains:
        while chain[-1] in following:
            chain.append(following[chain[-1]])
    return chains
