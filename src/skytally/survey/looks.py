"""Tell whether two crops show the same vehicle."""

from collections.abc import Sequence

import cv2
import numpy as np
import simplejpeg

# A crop shows its vehicle lying across it, this long.
CROP_SIZE_PX, CROP_VEHICLE_PX = (104, 64), 72
_BODY = (slice(20, 44), slice(16, 88))
_LOOK_SIZE = (18, 6)
# The spread of each difference between two visits to one vehicle.
_BRIGHTNESS_SIGMA, _COLOUR_SIGMA, _PATTERN_SIGMA = 0.16, 0.05, 0.33


def _body(crop: bytes) -> np.ndarray:
    body = cv2.resize(simplejpeg.decode_jpeg(crop)[_BODY], _LOOK_SIZE, interpolation=cv2.INTER_AREA)
    return np.log(body.astype(np.float32) + 25)


def look_of(crops: Sequence[bytes]) -> np.ndarray:
    """The crops' mean, with all noses one way."""
    first, *others = map(_body, crops)
    facing = [min((o, o[::-1, ::-1]), key=lambda turned: (turned - first).std()) for o in others]
    return np.mean([first, *facing], axis=0)


def unlikeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For paired looks: about 1 for one vehicle in another light, and more for two vehicles."""

    def parts(looks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        grey = looks.mean(3)
        brightness = grey.mean((1, 2))
        pattern = grey - brightness[:, None, None]
        pattern /= np.hypot(pattern.std((1, 2), keepdims=True), 0.05)
        return brightness, looks.mean((1, 2)) - brightness[:, None], pattern

    (bright, colour, pattern), (other_bright, other_colour, other) = parts(first), parts(second)
    unlike = np.minimum(*((pattern - one).std((1, 2)) for one in (other, other[:, ::-1, ::-1])))
    terms = (
        (bright - other_bright) / _BRIGHTNESS_SIGMA,
        np.linalg.norm(colour - other_colour, axis=1) / _COLOUR_SIGMA,
        unlike / _PATTERN_SIGMA,
    )
    return np.sqrt(np.mean(np.square(terms), axis=0))
