"""A network as it learns: its steps, its average, and the checkpoint that it resumes from."""

import copy
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from skytally.detection.model import CELL_PX
from skytally.errors import InputError
from skytally.labels.dataset import LabelSet
from skytally.training.batches import Batch, Targets, stack_crops
from skytally.training.crops import CropMaker
from skytally.training.images import ImageStore
from skytally.training.losses import compute_losses
from skytally.training.network import Network, pack_pixels
from skytally.training.optimizer import Optimizer
from skytally.training.sampling import Spot, SpotSampler, all_images
from skytally.training.storage import load_tensors, save_tensors

PEAK_RATE = 2.5e-3
WARM_UP_STEPS = 60
BATCH_PIXELS = 48 * 192**2
# Small crops hold more vehicles for their cost. Larger ones at the end wean the network off
# the crop's edges, which whole photos do not have.
CROP_SIDE_PX, LATE_CROP_SIDE_PX, LATE_FROM = 192, 256, 0.8
AVERAGE_EVERY_STEPS = 4


@dataclass
class History:
    """All that a run knows besides its tensors."""

    steps: int = 0
    seconds: float = 0.0
    losses: list[dict[str, float]] = field(default_factory=list)
    validations: list[dict[str, float]] = field(default_factory=list)


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class Trainer:
    def __init__(
        self,
        network: Network,
        sets: Sequence[LabelSet],
        store: ImageStore,
        class_names: Sequence[str],
        device: torch.device,
    ) -> None:
        self.network = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.averaged = copy.deepcopy(self.network).eval()
        self.history = History()
        self.done_share, self.peak_rate = 0.0, PEAK_RATE
        self._device = device
        self._use_bfloat16 = _has_fast_bfloat16(device)
        self._optimizer = Optimizer(self.network)
        self._sets = sets
        images = all_images(sets)
        self._sizes_px = [store.size_px[image.path] for image in images]
        self._crops = CropMaker(images, class_names, store)
        self._sampler = SpotSampler(sets, self._sizes_px, seed=0)

    def _tensors(self) -> dict[str, Tensor]:
        return (
            self.network.state_dict(prefix="network.")
            | self.averaged.state_dict(prefix="averaged.")
            | self._optimizer.state
        )

    def save(self, path: Path, identity: dict[str, Any]) -> None:
        facts = {"identity": identity, "history": asdict(self.history)}
        save_tensors(path, "checkpoint", self._tensors(), facts)

    def resume(self, path: Path, identity: dict[str, Any]) -> None:
        stored, facts = load_tensors(path, "checkpoint")
        changed = [key for key in identity if facts["identity"].get(key) != identity[key]]
        if changed:
            reason = f"holds a run with other {' and '.join(changed)}; choose a new output folder"
            raise InputError(path, reason)
        for name, tensor in self._tensors().items():
            tensor.copy_(stored[name])
        self.history = History(**facts["history"])
        self._sampler = SpotSampler(self._sets, self._sizes_px, seed=self.history.steps)

    def _spots(self) -> Iterator[list[Spot]]:
        while True:
            side_px = LATE_CROP_SIDE_PX if self.done_share > LATE_FROM else CROP_SIDE_PX
            yield [self._sampler.draw(side_px) for _ in range(BATCH_PIXELS // side_px**2)]

    def batches(self) -> Iterator[Batch]:
        # On a CPU the network needs every core; on a GPU the crops are the slow part.
        workers = 0 if self._device.type == "cpu" else min(12, (os.cpu_count() or 1) - 1)
        crops: Any = self._crops
        yield from DataLoader(
            crops, batch_sampler=self._spots(), collate_fn=stack_crops, num_workers=workers
        )

    def calibration_images(self, count: int) -> list[np.ndarray]:
        sampler = SpotSampler(self._sets, self._sizes_px, seed=0)
        crops = [self._crops[sampler.draw(LATE_CROP_SIDE_PX)].rgb for _ in range(8 * count)]
        return [np.hstack(crops[first : first + 8]) for first in range(0, len(crops), 8)]

    def step(self, batch: Batch) -> dict[str, float]:
        """Learn from one batch, at a rate that falls to zero as `done_share` reaches 1."""
        self.history.steps += 1
        targets = Targets(*(tensor.to(self._device) for tensor in batch.targets))
        pixel_type = torch.bfloat16 if self._use_bfloat16 else torch.float32
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._use_bfloat16):
            features = self.network(pack_pixels(batch.images.to(self._device, pixel_type)))
            losses = compute_losses(self.network, features, targets)
        torch.stack(list(losses.parts.values())).sum().backward()
        warmth = min(1.0, self.history.steps / WARM_UP_STEPS)
        cooling = min(1.0, 1.25 * (1 - self.done_share))
        self._optimizer.step(self.peak_rate * warmth * cooling, self.history.steps)
        if self.history.steps % AVERAGE_EVERY_STEPS == 0:
            self._average()
        one_per_crop = {index: cell for index, *cell in losses.mistaken_cells.tolist()}
        for index, (row, column) in one_per_crop.items():
            crop_xy_px = (np.array([column, row]) + 0.5) * CELL_PX
            self._sampler.remember_mistake(batch.spots[index], crop_xy_px)
        return {name: part.item() for name, part in losses.parts.items()}

    def _average(self) -> None:
        # The average reaches back over about the last fiftieth of the run.
        share = min(1.0, 50 * AVERAGE_EVERY_STEPS / self.history.steps)
        latest = self.network.state_dict()
        for name, tensor in self.averaged.state_dict().items():
            if tensor.is_floating_point():
                tensor.lerp_(latest[name], share)
