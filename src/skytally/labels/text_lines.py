"""The label formats that give each object a line of text, told apart by that line's shape."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from skytally.errors import InputError
from skytally.labels.marks import Mark, upright

_VISDRONE = (
    *(None, "pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle"),
    *("awning-tricycle", "bus", "motor", None),
)
_VEDAI = {1: "car", 2: "truck", 4: "tractor", 5: "camper", 7: "motorcycle", 8: "bus", 9: "van"}
_VEDAI |= {10: "other", 11: "pickup", 23: "boat", 31: "plane"}
_DOTA_HEADERS = ("imagesource:", "gsd:")
# Some tools let a YOLO box run a little over its image's edge.
_MAX_SHARE = 1.5


def _is_number(word: str) -> bool:
    try:
        return math.isfinite(float(word))
    except ValueError:
        return False


def _named(names: Sequence[str | None], number: float) -> str | None:
    if number % 1 or not 0 <= number < len(names):
        raise ValueError(f"class {number:g} is not one of the {len(names)} that are named")
    return names[int(number)]


def _yolo(numbers: list[float], names: Sequence[str], size_px: tuple[int, int]) -> Mark:
    name = _named(names, numbers[0]) if names else f"class {numbers[0]:g}"
    shares = numbers[1 : len(numbers) - 1 + len(numbers) % 2]  # An even last number is a score.
    points = np.reshape(shares, (-1, 2)) * size_px
    if len(points) == 2:
        return upright(name, *points[0] - points[1] / 2, *points[0] + points[1] / 2)
    if len(points) != 4:  # An outline.
        points = cv2.boxPoints(cv2.minAreaRect(points.astype(np.float32))).astype(float)
    return Mark(name, points, True)


def _vedai(class_number: float, xs_then_ys: list[float]) -> Mark:
    name = _VEDAI.get(int(class_number), f"class {class_number:g}")
    return Mark(name, np.reshape(xs_then_ys, (2, 4)).T, True)


def _mark(
    line: str, names: Sequence[str], size_px: Callable[[], tuple[int, int]]
) -> tuple[str, Mark]:
    """The line's object, and the image that it names, if it names one."""
    words = re.split(r"[\s,]+", line.strip(" \t,"))
    kinds = "".join("0" if _is_number(word) else "a" for word in words)
    n = [float(word) for word in words if _is_number(word)]
    if re.fullmatch("0{8}a+0?", kinds):  # DOTA
        name = " ".join(words[8 : 8 + kinds.count("a")])
        return "", Mark(None if any(n[8:]) else name, np.reshape(n[:8], (4, 2)), True)
    if kinds == "a" + "0" * 13:  # UCAS-AOD, repackaged
        return "", Mark(words[0], np.reshape(n[:8], (4, 2)), True)
    if "a" in kinds:
        raise ValueError(f"{words[kinds.index('a')]!r} is not a number")
    if len(n) == 8 and line.count(",") >= 7:
        return "", upright(
            _named(_VISDRONE, n[5]) if n[4] else None, n[0], n[1], n[0] + n[2], n[1] + n[3]
        )
    if len(n) >= 5 and max(map(abs, n[1:])) <= _MAX_SHARE and not re.search(r"\d,\d+\s", line):
        return "", _yolo(n, names, size_px())
    if len(n) == 5 and n[4] == 1:  # CARPK
        return "", upright("car", n[0], n[1], n[2], n[3])
    if len(n) == 13:  # UCAS-AOD
        return "", Mark(names[0] if names else "car", np.reshape(n[:8], (4, 2)), True)
    if len(n) == 14:
        return "", _vedai(n[3], n[6:])
    if len(n) == 15:
        return words[0], _vedai(n[12], n[4:12])
    raise ValueError(
        f"{len(n)} numbers like these are not YOLO, DOTA, VisDrone, VEDAI, UCAS-AOD or CARPK"
    )


def read_lines(
    path: Path, names: Sequence[str], size_px: Callable[[], tuple[int, int]]
) -> dict[str, list[Mark]]:
    """By the stem of their image. Only YOLO's need the class names and the image's size."""
    by_stem: dict[str, list[Mark]] = defaultdict(list)
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if line.strip() and not line.lstrip().startswith((*_DOTA_HEADERS, "#")):
            try:
                stem, mark = _mark(line, names, size_px)
            except InputError:
                raise
            except ValueError as error:
                raise InputError(path, f"line {number}: {error}") from error
            by_stem[stem or path.stem].append(mark)
    return by_stem or {path.stem: []}
