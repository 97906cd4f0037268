"""Move tied photos onto a reference map, which takes out the bias of their GPS."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from skytally.geo.earth import moved, offsets_en_m
from skytally.geo.placement import CameraPlacement
from skytally.survey.views import View

MAP_SIGMA_M = 0.3
NOT_ON_MAP = "it did not match the map, so its positions keep the bias of its GPS"


def anchor_to_map(views: Sequence[View], centre_by_name: Mapping[str, tuple[float, float]]) -> None:
    """`centre_by_name` holds where the map puts the ground on each matched photo's axis."""
    blocks = defaultdict(list)
    for row, view in enumerate(views):
        if view.is_located and isinstance(view.placement, CameraPlacement):
            blocks[-1 - row if view.block is None else view.block].append((view, view.placement))
    for block in blocks.values():
        matched = [
            (camera, centre_by_name[view.name])
            for view, camera in block
            if view.name in centre_by_name
        ]
        own = [
            camera.lonlat(camera.lens.pixels(np.array([[0.0, 0, 1]])))[0] for camera, _ in matched
        ]
        gaps_m = offsets_en_m(
            np.reshape(own, (-1, 2)), np.reshape([centre for _, centre in matched], (-1, 2))
        )
        gaps_m = gaps_m[np.isfinite(gaps_m[:, 0])]
        if not len(gaps_m):
            for view, _ in block:
                view.notes.append(NOT_ON_MAP)
            continue
        shift_m = np.median(gaps_m, axis=0)
        spread_m = float(np.median(np.linalg.norm(gaps_m - shift_m, axis=1))) / len(gaps_m) ** 0.25
        for view, camera in block:
            doubt = replace(camera.doubt, shared_m=float(np.hypot(MAP_SIGMA_M, spread_m)))
            view.placement = replace(
                camera, camera_lonlat=moved(camera.camera_lonlat, shift_m), doubt=doubt
            )
