"""Score a model on the scenes set aside, through the detector that users run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from skytally.detection.detector import Detector
from skytally.labels.dataset import LabelSet
from skytally.labels.scoring import Matches, Rule, match, precision_curves
from skytally.training.images import ImageStore

# Training images are often shrunk, so they are also tried at the sizes that cameras give.
ENLARGEMENTS = (1, 2, 4)
MAX_ENLARGED_PIXELS = 25_000_000
MAX_IMAGES_PER_SET = 200


def validate(model: Path, sets: Sequence[LabelSet], store: ImageStore) -> dict[str, list[Matches]]:
    """Matches for each set at each enlargement, with all classes as one."""
    detector = Detector(score=0.01, model=model)
    matches: dict[str, list[Matches]] = {}
    for one in sets:
        images = one.images[:: -(-len(one.images) // MAX_IMAGES_PER_SET)]
        for times in ENLARGEMENTS:
            for image in images[::times]:
                rgb = store[image.path]
                if times > 1 and rgb.size / 3 * times**2 > MAX_ENLARGED_PIXELS:
                    continue
                rgb = cv2.resize(rgb, None, fx=times, fy=times, interpolation=cv2.INTER_CUBIC)
                ignored_xyxy = image.ignored_xyxy * times
                enlarged = replace(image, xyxy=image.xyxy * times, ignored_xyxy=ignored_xyxy)
                name = f"{one.name} x{times}"
                matches.setdefault(name, []).append(match(enlarged, detector(rgb), Rule()))
    return matches


def curves_at_half(matches: dict[str, list[Matches]]) -> dict[str, np.ndarray]:
    """Precision by recall at IoU 0.5, for the parts that have labels; its mean is AP50."""
    labelled = {n: part for n, part in matches.items() if any(len(m.label_score) for m in part)}
    return {name: precision_curves(part)[0] for name, part in labelled.items()}
