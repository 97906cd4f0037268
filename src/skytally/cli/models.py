"""The commands that train and measure models."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import skytally
from skytally.cli import options
from skytally.cli.terminal import finish, printable, progress_shown, show_notes

_MEASURES = ("ap50", "ap50_95", "recall", "precision", "omission", "fall_out", "count_error")


def train(
    data: Annotated[list[Path], Argument(metavar="DATA...", help="Labels, in any format.")],
    output: options.Output,
    minutes: Annotated[
        float | None, Option(help="Length of the whole run, resumed parts included. Default: 60.")
    ] = None,
    steps: Annotated[int | None, Option(help="Length of the whole run in steps.")] = None,
    weights: Annotated[
        Path | None,
        Option(metavar="FILE", help="Weights to start from. Default: the shipped ones."),
    ] = None,
    from_scratch: Annotated[bool, Option("--from-scratch", help="Start from no weights.")] = False,
    images: options.Images = None,
    classes: options.Classes = None,
    device: Annotated[
        Literal["cpu", "cuda"] | None, Option(help="Default: cuda where torch finds it.")
    ] = None,
    report: options.Report = True,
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
            warn=show_notes,
            device=device,
            report=report,
            progress=progress,
        )
    for name, ap50 in result.validation_ap50.items():
        typer.echo(printable(f"Validation AP50, {name}: {ap50:.3f}"))
    typer.echo(printable(f"Model after {result.steps} steps: {result.model.absolute()}"))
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
    suppression: options.Suppression = "gaussian",
    threads: options.Threads = None,
    report: options.Report = True,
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
            report=report,
            progress=progress,
        )
    rows = [("all as one", result.all_as_one), *result.by_class.items(), *result.by_size.items()]
    typer.echo(f"{'':14}{'labels':>7}" + "".join(f"{name:>12}" for name in _MEASURES))
    for name, scores in rows:
        values = (getattr(scores, measure) for measure in _MEASURES)
        cells = "".join(f"{'-':>12}" if value is None else f"{value:12.3f}" for value in values)
        typer.echo(f"{printable(name):14}{scores.labels:7}{cells}")
    if result.ap50_interval:
        typer.echo(
            "AP50 as one class, 95% interval: {:.3f} to {:.3f}.".format(*result.ap50_interval)
        )
    typer.echo(f"Recall and the columns after it are at the score {result.score}.")
    finish(result.failed)
