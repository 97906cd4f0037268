"""YOLO as ONNX: Ultralytics' plain, oriented and end-to-end exports, and converted Darknets."""

import ast
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from skytally.detection.model import PADDING_LEVEL, Candidates, ModelSettings
from skytally.errors import InputError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

DEFAULT_SCORE, DEFAULT_SIDE_PX = 0.25, 640
_MIN_SCORE = 0.005


class YoloModel:
    """Its input has one size, and nothing is known of the sizes of the things that it finds."""

    knows_scales = False

    def __init__(self, path: Path, session: "InferenceSession") -> None:
        self._session, facts = session, session.get_modelmeta().custom_metadata_map
        try:
            names = ast.literal_eval(facts["names"])
            self.settings = ModelSettings(
                tuple(str(names[n]) for n in range(len(names))), DEFAULT_SCORE
            )
            (given,) = session.get_inputs()
            batch, channels, *sides = (n if isinstance(n, int) else None for n in given.shape)
        except (KeyError, ValueError, SyntaxError, TypeError, IndexError) as error:
            raise InputError(
                path, "not a model from skytally or Ultralytics: it has no class `names`"
            ) from error
        task = facts.get("task", "detect")
        if (
            task not in ("detect", "obb")
            or batch not in (1, None)
            or channels != 3
            or len(sides) != 2
        ):
            raise InputError(path, f"a {task} model with the input {given.shape} is not supported")
        self._input, self._type = given.name, np.float16 if "float16" in given.type else np.float32
        self._size_px = (sides[1] or DEFAULT_SIDE_PX, sides[0] or DEFAULT_SIDE_PX)
        self.margin_px = 32 * max(1, min(self._size_px) // 256)
        # A tile's edge may move by half a step of its grid.
        width, height = (side - 2 * self.margin_px - 32 for side in self._size_px)
        self.core_px, self._is_oriented = (width, height), task == "obb"
        shape = self._output(np.zeros((1, 1, 3), np.uint8)).shape
        self._is_plain = shape[0] == 4 + len(names) + self._is_oriented and shape[1] > shape[0]
        if (
            min(self.core_px) < 32
            or len(shape) != 2
            or not (self._is_plain or shape[1] == 6 + self._is_oriented)
        ):
            raise InputError(
                path, f"its output {shape} for {len(names)} classes is not a layout that is read"
            )

    def _output(self, rgb: np.ndarray) -> np.ndarray:
        batch = np.full((1, 3, *self._size_px[::-1]), PADDING_LEVEL / 255, self._type)
        batch[0, :, : len(rgb), : rgb.shape[1]] = rgb.transpose(2, 0, 1) / np.float32(255)
        return self._session.run(None, {self._input: batch})[0][0].astype(np.float32)

    def run(self, rgb: np.ndarray) -> Candidates:
        rows, count = self._output(rgb), len(self.settings.class_names)
        if self._is_plain:
            rows = rows.T[rows[4 : 4 + count].max(0) > _MIN_SCORE]
            score, class_index = rows[:, 4 : 4 + count].max(1), rows[:, 4 : 4 + count].argmax(1)
        else:
            rows = rows[rows[:, 4] > _MIN_SCORE]
            score, class_index = rows[:, 4], rows[:, 5].astype(int).clip(0, count - 1)
        centre, sides = rows[:, :2], rows[:, 2:4]
        if not self._is_plain and not self._is_oriented:
            centre, sides = (centre + sides) / 2, sides - centre
        # Their angle turns the first side from the x axis, and ours the long side from up.
        angle_rad = rows[:, -1:] if self._is_oriented else np.zeros((len(rows), 1))
        upright = sides * np.abs(np.cos(angle_rad)) + sides[:, ::-1] * np.abs(np.sin(angle_rad))
        axis = np.hstack((np.cos(2 * angle_rad), np.sin(2 * angle_rad))) * np.where(
            sides[:, :1] > sides[:, 1:], -1, 1
        )
        boxes = np.hstack((centre, upright, -np.sort(-sides), axis))
        is_real = (sides > 0).all(1) & np.isfinite(boxes).all(1)
        return Candidates(boxes, score, np.eye(count)[class_index]).take(is_real)
