"""`skytally train`: COCO labels in, an int8 model out."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skytally.errors import InputError, SkytallyError
from skytally.jobs.paths import PathArgument, listed_texts, output_folder
from skytally.jobs.progress import Progress, no_progress
from skytally.labels.coco import read_coco
from skytally.labels.dataset import LabelSet
from skytally.outputs.curves import draw_losses, draw_precision_recall
from skytally.outputs.pages import write_page
from skytally.outputs.summary import write_summary

DEFAULT_MINUTES = 60.0


@dataclass(frozen=True)
class TrainResult:
    model: Path
    weights: Path
    steps: int
    score: float  # the model's default threshold
    validation_ap50: dict[str, float]  # by set and enlargement
    failed: list[InputError]


def _digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error


def _read_sets(paths: Sequence[Path]) -> list[LabelSet]:
    sets = [read_coco(path) for path in paths]
    names = [one.name for one in sets]
    return [
        replace(one, name=str(path)) if names.count(one.name) > 1 else one
        for one, path in zip(sets, paths, strict=True)
    ]


def train(
    data: PathArgument | Sequence[PathArgument],
    output: PathArgument,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    weights: PathArgument | None = None,
    device: str | None = None,
    report: bool = True,
    progress: Progress = no_progress,
) -> TrainResult:
    """Train on COCO files, or go on with the run that `output` holds.

    `minutes` and `steps` limit the whole run, resumed parts included. `weights` is a
    `weights.safetensors` to start from.
    """
    started_s = time.perf_counter()
    if any(limit is not None and not limit > 0 for limit in (minutes, steps)):
        raise SkytallyError("minutes and steps must be above zero")
    try:
        from skytally.training.images import ImageStore
        from skytally.training.run import Budget, Run
    except ModuleNotFoundError as error:
        raise SkytallyError(f"training needs {error.name}: install skytally[train]") from error
    paths, start_weights = list(map(Path, listed_texts(data))), Path(weights) if weights else None
    progress(0.0, "reading images")
    store = ImageStore()
    sets = store.load(_read_sets(paths))
    if not sets:
        raise store.failed[0]
    identity = {
        "labels": sorted(_digest(path) for path in paths),
        "starting weights": start_weights and _digest(start_weights),
    }
    folder = output_folder(output, "train")
    run = Run(folder, sets, store, identity, start_weights, device)
    budget = Budget(minutes or (None if steps else DEFAULT_MINUTES), steps)
    run.learn(budget, progress)
    progress(1.0, "exporting")
    curves, score = run.export()

    history = run.trainer.history
    ap50 = {name: float(curve.mean()) for name, curve in curves.items()}
    plots = [
        draw_losses(folder / "loss.png", history.losses, history.validations),
        draw_precision_recall(folder / "precision-recall.png", curves),
    ]
    facts = {
        "classes": run.class_names,
        "steps": history.steps,
        "training_seconds": round(history.seconds, 1),
        "score": score,
        "validation_ap50": ap50,
        "validation_scenes": sorted({i.scene for one in run.validation_sets for i in one.images}),
        "settings": {"minutes": budget.minutes, "steps": steps, "weights": weights},
    }
    summary = write_summary(folder, "train", len(paths), store.failed, facts, started_s)
    if report:
        write_page(folder, "train.html", summary=summary, plots=plots)
    return TrainResult(run.model_path, run.weights_path, history.steps, score, ap50, store.failed)
