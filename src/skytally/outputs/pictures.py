"""Pictures of what was found: whole images with boxes, and crops of single vehicles."""

import zlib

import cv2
import numpy as np
import simplejpeg

from skytally.boxes.detections import Detections
from skytally.boxes.oriented import corners_from_xyxy

_CLASS_COLOURS = {"car": (0, 230, 118), "truck": (255, 171, 0), "bus": (0, 176, 255)}
_OTHER_COLOURS = ((255, 64, 129), (255, 235, 59), (179, 136, 255), (24, 255, 255), (255, 110, 64))
_SUBPIXEL_BITS = 4
_MAX_JPEG_SIDE_PX = 65_500


def class_colour(name: str) -> tuple[int, int, int]:
    return (
        _CLASS_COLOURS.get(name) or _OTHER_COLOURS[zlib.crc32(name.encode()) % len(_OTHER_COLOURS)]
    )


def encode_jpeg(rgb: np.ndarray, quality: int = 80) -> bytes:
    if max(rgb.shape) > _MAX_JPEG_SIDE_PX:
        rgb = shrink(rgb, _MAX_JPEG_SIDE_PX)
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality, colorsubsampling="420"))


def shrink(rgb: np.ndarray, max_side_px: int) -> np.ndarray:
    """A copy no larger than this. It samples a large image rather than reading all of it."""
    scale = min(1.0, max_side_px / max(rgb.shape[:2]))
    width, height = (max(1, round(side * scale)) for side in rgb.shape[1::-1])
    if scale < 0.5:
        rgb = cv2.resize(rgb, (2 * width, 2 * height))
    # Averaging is five times slower at odd ratios, and gains little under a halving.
    way = cv2.INTER_AREA if scale <= 0.5 else cv2.INTER_LINEAR
    return cv2.resize(rgb, (width, height), interpolation=way)


def draw_outline(rgb: np.ndarray, corners: np.ndarray, colour: tuple[int, ...], px: int) -> None:
    points = np.round((corners - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(rgb, [points], True, colour, px, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_boxes(rgb: np.ndarray, found: Detections, with_text: bool) -> None:
    """Draw on `rgb` itself, which spares a copy of a large image."""
    rows = (found.corners, found.xyxy, found.oriented[:, 2], found.class_name, found.score)
    for corners, xyxy, length_px, name, score in zip(*rows, strict=True):
        colour, line_px = class_colour(name), 1 + int(length_px / 60)
        draw_outline(rgb, corners, colour, line_px)
        if with_text and length_px > 40:
            text, origin = f"{name} {score:.2f}", (int(xyxy[0]), max(12, int(xyxy[1]) - 4))
            size = 0.35 + length_px / 400
            cv2.putText(
                rgb, text, origin, cv2.FONT_HERSHEY_SIMPLEX, size, colour, line_px, cv2.LINE_AA
            )


def crop_along(
    rgb: np.ndarray, oriented: np.ndarray, size_px: tuple[int, int], length_px: int
) -> np.ndarray:
    """A view of an oriented box, turned to lie across it with this length."""
    x, y, own_length_px, _, angle_deg = oriented.tolist()
    reach_px = own_length_px * size_px[0] / length_px * 0.6 + 2
    left, top = int(max(x - reach_px, 0)), int(max(y - reach_px, 0))
    near = rgb[top : int(y + reach_px) + 1, left : int(x + reach_px) + 1]
    centre = (x - left - 0.5, y - top - 0.5)
    affine = cv2.getRotationMatrix2D(centre, angle_deg - 90, length_px / own_length_px)
    affine[:, 2] += np.divide(size_px, 2) - 0.5 - centre
    return cv2.warpAffine(near, affine, size_px, borderValue=(40, 40, 40))


def crop_around(
    rgb: np.ndarray, xyxy: np.ndarray, side_px: int, outline: tuple[int, ...] | None = None
) -> np.ndarray:
    """A square view of a box and its surroundings."""
    centre, reach_px = (xyxy[:2] + xyxy[2:]) / 2, max(0.8 * (xyxy[2:] - xyxy[:2]).max(), 12)
    corner = np.floor(centre - reach_px).clip(0, np.subtract(rgb.shape[1::-1], 1)).astype(int)
    left, top = corner
    near = rgb[top : top + int(2 * reach_px) + 2, left : left + int(2 * reach_px) + 2]
    zoom = side_px / (2 * reach_px)
    shift = side_px / 2 - zoom * (centre - corner)
    affine = np.column_stack((np.eye(2) * zoom, shift + zoom / 2 - 0.5))
    crop = cv2.warpAffine(near, affine, (side_px, side_px), borderValue=(40, 40, 40))
    if outline:
        draw_outline(crop, (corners_from_xyxy(xyxy[None])[0] - corner) * zoom + shift, outline, 1)
    return crop
