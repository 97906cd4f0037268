"""Carry a frame's place on to the next frame, by their overlap, and check it on the map."""

from concurrent.futures import Executor
from dataclasses import dataclass, field

import cv2
import numpy as np

from skytally.geo.homography import mapped, similarity
from skytally.positioning.finding import MIN_SURE_STRENGTH, Finder
from skytally.positioning.frames import MAX_DEPTH_RATIO, Frame, middle_of
from skytally.positioning.map_index import MapIndex
from skytally.positioning.refine import Fit, fit_to_map
from skytally.registration.features import match_features
from skytally.registration.links import MIN_MATCHES

# With the place known from the frame before, chance has few poses to choose among.
FOLLOWED_STRENGTH = 3.6
# Fewer patches than this fix the heading and the scale less well than the overlap does.
MIN_PATCHES = 6
# Errors as shares of the footprint's side, or of the distance flown.
_AGREEMENT, _FIT_REACH, _NOISE_PER_FRAME, _DRIFT, _DRIFT_PER_SIDE = 0.015, 0.05, 0.004, 0.05, 0.015
_CELLS_ACROSS = 6
MAX_ERROR_IN_SIDES = 1.5
# With nothing to see, the drone may speed up or turn this hard.
_ACCELERATION_M_S2 = 3.0


@dataclass(frozen=True, eq=False)
class Lay:
    """A frame laid on the map. Without a `fit` it is an estimate."""

    frame: Frame
    homography: np.ndarray
    fit: Fit | None
    drift_m: float = 0.0  # how far it may have strayed since the last fit
    unchecked_m: float = 0.0  # flown since then
    unseen_s: float = 0.0  # since two frames last overlapped
    velocity_m_s: np.ndarray = field(default_factory=lambda: np.zeros(2))

    @property
    def centre_m(self) -> np.ndarray:
        return middle_of(self.homography)


def _overlap(last: Lay, frame: Frame, guess: np.ndarray) -> np.ndarray | None:
    """`guess` moved, turned and scaled until the corners that both frames show coincide."""
    rows = match_features(last.frame.features, frame.features)
    own_px = frame.features.px[rows[:, 1]]
    is_still = (
        np.abs(own_px - last.frame.features.px[rows[:, 0]]).max(1) < 1.5 * frame.features.step_px
    )
    cells = np.unique((own_px[is_still] / (1, 2 * frame.half_height) * _CELLS_ACROSS) // 1, axis=0)
    if len(cells) < _CELLS_ACROSS**2 / 2:  # In a hover all is still; this is text or landing gear.
        rows = rows[~is_still]
    sides = (
        (last.homography, last.frame.features.px[rows[:, 0]]),
        (guess, frame.features.px[rows[:, 1]]),
    )
    is_near = np.all([1 + px @ h[2, :2] / h[2, 2] > 1 / MAX_DEPTH_RATIO for h, px in sides], axis=0)
    if is_near.sum() < MIN_MATCHES:
        return None
    before_m, now_m = (mapped(homography, px[is_near]) - last.centre_m for homography, px in sides)
    tolerance_m = _AGREEMENT * frame.size_m(guess)
    move, agrees = cv2.estimateAffinePartial2D(now_m, before_m, ransacReprojThreshold=tolerance_m)
    if move is None or agrees.sum() < MIN_MATCHES or not 0.6 < np.hypot(*move[:, 0]) < 1.6:
        return None
    return (
        similarity(0, 1, last.centre_m)
        @ np.vstack((move, (0, 0, 1)))
        @ similarity(0, 1, -last.centre_m)
        @ guess
    )


def _unmoved(last: Lay, frame: Frame) -> np.ndarray:
    """The last frame's lay, with this frame's hinted tilt."""
    return last.homography @ np.linalg.inv(last.frame.levelling()) @ frame.levelling()


def _predict(last: Lay, frame: Frame) -> Lay | None:
    """None at a cut: two frames full of detail that share none of it."""
    guess = _unmoved(last, frame)
    elapsed_s, size_m = frame.time_s - last.frame.time_s, frame.size_m(guess)
    is_bare = frame.is_bare or last.frame.is_bare
    homography = None if frame.is_blank or last.frame.is_blank else _overlap(last, frame, guess)
    if homography is not None:
        step_m = middle_of(homography) - last.centre_m
        flown_m = float(np.linalg.norm(step_m))
        drift_m = float(np.hypot(last.drift_m, _NOISE_PER_FRAME * size_m))
        drift_m += flown_m * (_DRIFT + _DRIFT_PER_SIDE * last.unchecked_m / size_m)
        # The velocity is a mean over about the last half second.
        share = min(1.0, 2 * abs(elapsed_s)) if last.velocity_m_s.any() else 1.0
        velocity = (
            last.velocity_m_s + share * (step_m / elapsed_s - last.velocity_m_s)
            if elapsed_s
            else last.velocity_m_s
        )
        return Lay(frame, homography, None, drift_m, last.unchecked_m + flown_m, 0.0, velocity)
    if not is_bare or not elapsed_s or not last.velocity_m_s.any():
        return None
    step_m, unseen_s = last.velocity_m_s * elapsed_s, last.unseen_s + abs(elapsed_s)
    flown_m = float(np.linalg.norm(step_m))
    drift_m = (
        last.drift_m + 0.3 * flown_m + _ACCELERATION_M_S2 * (unseen_s**2 - last.unseen_s**2) / 2
    )
    homography = similarity(0, 1, step_m) @ guess
    return Lay(
        frame, homography, None, drift_m, last.unchecked_m + flown_m, unseen_s, last.velocity_m_s
    )


def follow(index: MapIndex, last: Lay, frame: Frame, pool: Executor) -> Lay | None:
    """The next frame's lay, forwards or backwards in time; None if the thread is lost."""
    lay = _predict(last, frame)
    # After a cut or a blind stretch the view may be of anywhere, so only the map can vouch for it.
    needs_fit = lay is None or (last.unseen_s > 0 and not (lay.unseen_s and frame.is_bare))
    lay = lay or Lay(frame, _unmoved(last, frame), None, last.drift_m)
    if lay.drift_m > MAX_ERROR_IN_SIDES * frame.size_m(lay.homography):
        return None
    if frame.is_blank:
        return None if needs_fit else lay
    size_m = frame.size_m(lay.homography)
    fit = (
        fit_to_map(index, frame, lay.homography) if lay.drift_m < 2 * _FIT_REACH * size_m else None
    )
    if fit is None or fit.strength < FOLLOWED_STRENGTH or len(fit.points) < MIN_PATCHES:
        fit = None
        if lay.drift_m > _FIT_REACH * size_m:
            finder = Finder(index, frame, pool)
            finder.around(lay.homography, lay.drift_m + _FIT_REACH * size_m)
            fit = found.fit if (found := finder.found) and found.is_sure else None
    if fit and (not needs_fit or fit.strength >= MIN_SURE_STRENGTH):
        return Lay(frame, fit.homography, fit, velocity_m_s=lay.velocity_m_s)
    return None if needs_fit else lay
