"""Decode photos to 8-bit RGB, the way a viewer shows them."""

import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from skytally.errors import InputError
from skytally.sources.levels import Stretch

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".webp"}
MAX_PHOTO_PIXELS = 500_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP")
# Some cameras write these faults into JPEGs whose pixels are whole.
_HARMLESS_JPEG_FAULTS = ("extraneous bytes", "Invalid SOS", "unknown JFIF", "Unknown Adobe")

# Pillow's own limit lies below 200-megapixel cameras; `opened_photo` applies ours.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PHOTO_PIXELS)
warnings.filterwarnings("ignore", category=UserWarning, module="PIL.TiffImagePlugin")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@contextmanager
def opened_photo(path: Path) -> Iterator[ImageFile]:
    """Yield the photo with only its header read; any fault in it becomes an `InputError`."""
    too_large = f"larger than the limit of {MAX_PHOTO_PIXELS // 10**6} megapixels for a photo"
    try:
        with Image.open(path, formats=_FORMATS) as photo:
            if photo.width * photo.height > MAX_PHOTO_PIXELS:
                raise InputError(path, too_large)
            yield photo
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(path, too_large) from error
    except UnidentifiedImageError as error:
        unknown = "not a JPEG, PNG, TIFF or WebP image, or its header is damaged"
        raise InputError(path, unknown if path.stat().st_size else "the file is empty") from error
    except (OSError, ValueError, SyntaxError, EOFError, struct.error, cv2.error) as error:
        reason = getattr(error, "strerror", None) or f"truncated or damaged image: {error}"
        raise InputError(path, reason) from error


def orientation_of(photo: Image.Image) -> int:
    """The EXIF orientation, from 1 (upright) to 8."""
    orientation = photo.getexif().get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _turned(rgb: np.ndarray, orientation: int) -> np.ndarray:
    if orientation > 4:
        rgb = cv2.transpose(rgb)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return rgb if flip is None else cv2.flip(rgb, flip, rgb)


def _decode_jpeg(encoded: bytes, size_px: tuple[int, int], shrink: float) -> np.ndarray:
    width, height = (math.ceil(side / max(shrink, 1)) for side in size_px)
    # Unlike Pillow and OpenCV, this decoder reports damage in the middle of a file.
    try:
        return simplejpeg.decode_jpeg(encoded, min_height=height, min_width=width)
    except ValueError as error:
        if not any(fault in str(error) for fault in _HARMLESS_JPEG_FAULTS):
            raise
    return simplejpeg.decode_jpeg(encoded, min_height=height, min_width=width, strict=False)


def _has_deep_colour(photo: ImageFile) -> bool:
    """Pillow would keep only the high byte, and 12-bit cameras leave that nearly black."""
    return photo.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in photo.tile)


def _decode_with_pillow(photo: Image.Image) -> np.ndarray:
    photo.load()
    rgb = np.empty((photo.height, photo.width, 3), np.uint8)
    # By strips, since converting the whole would hold three more copies of it.
    for top in range(0, photo.height, 256):
        strip = photo.crop((0, top, photo.width, min(top + 256, photo.height)))
        rgb[top : top + 256] = np.asarray(strip.convert("RGBA"))[..., :3]
    return rgb


def _resized(rgb: np.ndarray, long_side_px: int) -> np.ndarray:
    scale = long_side_px / max(rgb.shape[:2])
    size_px = [max(1, round(side * scale)) for side in rgb.shape[1::-1]]
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return rgb if scale == 1 else cv2.resize(rgb, size_px, interpolation=interpolation)


def read_photo(path: Path, shrink: float = 1.0) -> np.ndarray:
    """The (H, W, 3) pixels of a JPEG, PNG, TIFF or WebP file, with EXIF orientation applied.

    A JPEG decodes faster when `shrink` is 2, 4 or 8.
    """
    with opened_photo(path) as photo:
        is_deep_colour, long_side_px = _has_deep_colour(photo), math.ceil(max(photo.size) / shrink)
        if photo.format in ("JPEG", "MPO") and photo.mode != "CMYK":
            rgb = _decode_jpeg(path.read_bytes(), photo.size, shrink)
        elif is_deep_colour:
            flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
            levels = cv2.imdecode(np.fromfile(path, np.uint8), flags)
            if levels is None:
                raise ValueError("its pixels cannot be decoded")
            # OpenCV applies the orientation.
            return _resized(Stretch.fitting(levels).apply(levels), long_side_px)
        elif photo.mode.startswith(("I", "F")):
            levels = np.asarray(photo)
            rgb = cv2.cvtColor(Stretch.fitting(levels).apply(levels), cv2.COLOR_GRAY2RGB)
        else:
            rgb = _decode_with_pillow(photo)
        # Pillow turns a TIFF as it loads it, and then drops the tag.
        return _turned(_resized(rgb, long_side_px), orientation_of(photo))
