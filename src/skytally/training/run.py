"""A training run in its folder: steps within a budget, checkpoints, validation and export."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from skytally.detection.model import ModelSettings
from skytally.errors import SkytallyError
from skytally.labels.dataset import LabelSet, class_names_in
from skytally.labels.scoring import best_counting_score
from skytally.labels.split import split_by_scene
from skytally.training.export import export_graph, save_model
from skytally.training.images import ImageStore
from skytally.training.network import Network, Widths
from skytally.training.storage import load_weights, save_weights
from skytally.training.trainer import Trainer
from skytally.training.validation import curves_at_half, validate

CHECKPOINT_EVERY_S = 20.0
FINE_TUNING_RATE_SHARE = 0.4
# Validation is dear on a CPU, so it comes a few times in a run, and not often in a short one.
VALIDATIONS, MIN_VALIDATION_GAP_S = 6, 120.0


@dataclass(frozen=True)
class Budget:
    """The whole run's length, resumed parts included. It ends at whichever limit comes first."""

    minutes: float | None
    steps: int | None

    def done_share(self, seconds: float, steps: int) -> float:
        by_time = seconds / 60 / self.minutes if self.minutes else 0.0
        return min(1.0, max(by_time, steps / self.steps if self.steps else 0.0))


def _device(name: str | None) -> torch.device:
    if name not in (None, "cpu", "cuda"):
        raise SkytallyError(f"the device must be cpu or cuda, not {name}")
    if name == "cuda" and not torch.cuda.is_available():
        raise SkytallyError("torch finds no CUDA device; install its CUDA build, or use the cpu")
    return torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))


class Run:
    def __init__(
        self,
        folder: Path,
        sets: Sequence[LabelSet],
        store: ImageStore,
        identity: dict[str, Any],
        start_weights: Path | None,
        device: str | None,
    ) -> None:
        self.model_path = folder / "model.onnx"
        self.weights_path = folder / "weights.safetensors"
        self._checkpoint_path = folder / "checkpoint.safetensors"
        self._identity, self._store = identity, store
        self.training_sets, self.validation_sets = split_by_scene(sets)
        self.class_names = class_names_in(sets)
        torch.manual_seed(0)
        if start_weights:
            network, _ = load_weights(start_weights, self.class_names)
        else:
            network = Network(len(self.class_names), Widths())
        self.trainer = Trainer(
            network, self.training_sets, store, self.class_names, _device(device)
        )
        self.trainer.peak_rate *= FINE_TUNING_RATE_SHARE if start_weights else 1
        if self._checkpoint_path.exists():
            self.trainer.resume(self._checkpoint_path, identity)

    def learn(self, budget: Budget, show: Callable[[float, str], None]) -> None:
        trainer, history = self.trainer, self.trainer.history
        trainer.done_share = budget.done_share(history.seconds, history.steps)
        losses: list[dict[str, float]] = []
        ticked_s = saved_s = time.monotonic()
        batches = trainer.batches()
        while trainer.done_share < 1:
            losses.append(trainer.step(next(batches)))
            if self._is_validation_due(budget):
                self._keep_if_best()
            now_s = time.monotonic()
            history.seconds, ticked_s = history.seconds + now_s - ticked_s, now_s
            trainer.done_share = budget.done_share(history.seconds, history.steps)
            loss = fmean(sum(parts.values()) for parts in losses)
            best = f", AP50 {history.validations[-1]['ap50']:.3f}" if history.validations else ""
            show(trainer.done_share, f"step {history.steps}, loss {loss:.3f}{best}")
            if now_s - saved_s > CHECKPOINT_EVERY_S or trainer.done_share == 1:
                means = {name: fmean(parts[name] for parts in losses) for name in losses[0]}
                history.losses.append({"steps": history.steps} | means)
                trainer.save(self._checkpoint_path, self._identity)
                losses, saved_s = [], now_s
        is_validated = history.validations and history.validations[-1]["steps"] == history.steps
        if not is_validated or not self.weights_path.exists():
            show(1.0, "validating")
            self._keep_if_best()
            trainer.save(self._checkpoint_path, self._identity)

    def _is_validation_due(self, budget: Budget) -> bool:
        history = self.trainer.history
        last = history.validations[-1] if history.validations else {"seconds": 0, "steps": 0}
        last_share = budget.done_share(last["seconds"], int(last["steps"]))
        return (
            history.seconds - last["seconds"] > MIN_VALIDATION_GAP_S
            and last_share + 1 / VALIDATIONS < self.trainer.done_share < 1 - 0.5 / VALIDATIONS
        )

    def _curves_and_score(self, graph: Any) -> tuple[dict[str, np.ndarray], float]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            save_model(path, graph, ModelSettings(self.class_names, 0.5))
            matches = validate(path, self.validation_sets, self._store)
        everything = [one for part in matches.values() for one in part]
        return curves_at_half(matches), best_counting_score(everything)

    def _keep_if_best(self) -> None:
        history, network = self.trainer.history, self.trainer.averaged
        curves, _ = self._curves_and_score(
            export_graph(network, self.trainer.calibration_images(2))
        )
        ap50 = fmean(curve.mean() for curve in curves.values())
        is_best = all(ap50 >= earlier["ap50"] for earlier in history.validations)
        if is_best or not self.weights_path.exists():
            save_weights(self.weights_path, network, self.class_names)
        history.validations.append(
            {"steps": history.steps, "seconds": history.seconds, "ap50": ap50}
        )

    def export(self) -> tuple[dict[str, np.ndarray], float]:
        """Write the best weights as int8; return that model's curves and its default score."""
        network, _ = load_weights(self.weights_path)
        graph = export_graph(network, self.trainer.calibration_images(32))
        curves, score = self._curves_and_score(graph)
        save_model(self.model_path, graph, ModelSettings(self.class_names, score))
        return curves, score
