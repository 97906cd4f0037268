"""The commands that train and measure models."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import skytally
from skytally.cli import options
from skytally.cli.terminal import finish, printable, progress_shown, say, show_notes
from skytally.training.recipe import AnchorSource, Name, Pretraining, Recipe

_MEASURES = ("ap50", "ap50_95", "recall", "precision", "omission", "fall_out", "count_error")


def _cells(values: Iterable[float | None]) -> str:
    return "".join(f"{'-':>12}" if value is None else f"{value:12.3f}" for value in values)


def train(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Labels, in any format.")],
    output: options.Output,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    weights: Annotated[
        Path | None,
        Option(metavar="FILE", help="Weights to start from. Default: the shipped ones."),
    ] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start from no weights.")] = False,
    images: options.Images = None,
    classes: options.Classes = None,
    device: options.TrainingDevice = None,
    recipe: Annotated[Name, Option(help="skytally's own, or a paper's.")] = Recipe.name,
    seed: options.Seed = Recipe.seed,
    width: options.Width = Recipe.width,
    batch: options.Batch = Recipe.batch,
    side: options.Side = Recipe.side_px,
    anchors: Annotated[AnchorSource | None, Option(help="Default: the paper's.")] = None,
    optimizer: options.Optimizer = Recipe.optimizer,
    pretraining: Annotated[
        Pretraining, Option(help="The last size at which yolov2-landmarks classifies squares.")
    ] = Recipe.pretraining,
    multi_scale: Annotated[
        bool, Option("--multi-scale/--single-scale", help="For yolov2-landmarks.")
    ] = Recipe.multi_scale,
    window: options.Window = 0,
    squares: Annotated[
        Path | None, Option(metavar="DIR", help="A folder of pictures for each map square.")
    ] = None,
    report: options.Report = True,
    quiet: options.Quiet = False,
) -> None:
    """Train a model. The same command goes on after a stop or a kill."""
    from skytally.detection.model import SHIPPED_WEIGHTS

    if weights and from_scratch:
        raise skytally.SkytallyError("give --weights or --from-scratch, not both")
    with progress_shown() as progress:
        result = skytally.train(
            data,
            output,
            minutes=minutes,
            steps=steps,
            weights=None if from_scratch else weights or SHIPPED_WEIGHTS,
            images=images,
            classes=classes,
            recipe=Recipe(
                recipe,
                seed,
                width,
                batch,
                side,
                anchors,
                optimizer,
                pretraining,
                multi_scale,
                window or None,
                squares,
            ),
            warn=show_notes,
            device=device,
            report=report,
            progress=progress,
        )
    if not result.validation_ap50:  # Under torchrun, only the first process has results.
        return
    for name, ap50 in result.validation_ap50.items():
        say(f"Validation AP50, {name}: {ap50:.3f}")
    say(f"Model after {result.steps} steps: {result.model.absolute()}")
    finish(result.failed)


def evaluate(
    labels: Annotated[Path, Argument(metavar="LABELS", help="Labels, in any format.")],
    output: options.Output,
    model: options.ModelFile = None,
    results: Annotated[
        Path | None, Option(metavar="FILE", help="Score this COCO results file, not a model.")
    ] = None,
    images: options.Images = None,
    classes: options.Classes = None,
    score: options.Score = None,
    centre_px: Annotated[
        float | None, Option(metavar="PX", help="Match centres this near, not by overlap.")
    ] = None,
    suppression: options.Suppression = None,
    threads: options.Threads = None,
    thorough: options.Thorough = False,
    device: options.Device = "cpu",
    report: options.Report = True,
    quiet: options.Quiet = False,
) -> None:
    """Measure a model, or any detector's results, against labels."""
    with progress_shown() as progress:
        result = skytally.evaluate(
            labels,
            output,
            model=model,
            results=results,
            images=images,
            classes=classes,
            score=score,
            centre_px=centre_px,
            suppression=suppression,
            threads=threads,
            thorough=thorough,
            device=device,
            report=report,
            progress=progress,
        )
    rows = [("all as one", result.all_as_one), *result.by_class.items(), *result.by_size.items()]
    rows[1:1] = [("oriented", result.oriented)] if result.oriented else []
    say(f"{'':14}{'labels':>7}" + "".join(f"{name:>12}" for name in _MEASURES))
    for name, scores in rows:
        cells = _cells(getattr(scores, measure) for measure in _MEASURES)
        say(f"{printable(name):14}{scores.labels:7}{cells}")
    if result.median_axis_error_deg is not None:
        say(f"Median axis error: {result.median_axis_error_deg:.1f} degrees.")
    if result.mean_ap50 is not None:
        say(f"Mean AP50 over the classes: {result.mean_ap50:.3f}.")
    if result.ap50_interval:
        say("AP50 as one class, 95% interval: {:.3f} to {:.3f}.".format(*result.ap50_interval))
    say(f"Recall and the columns after it are at the score {result.score}.")
    say("")
    say("".join(f"{name:>12}" for name in ("threshold", "boxes/image", "recall", "precision")))
    for row in result.sweep:
        say(_cells(vars(row).values()))
    finish(result.failed)
