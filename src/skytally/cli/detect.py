"""The commands that find vehicles."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import skytally
from skytally.cli import options
from skytally.cli.terminal import finish, printable, progress_shown


def _conclude(result: "skytally.DetectResult") -> None:
    by_class = ", ".join(f"{name} {count}" for name, count in result.by_class.items())
    total = sum(result.by_class.values())
    typer.echo(printable(f"Images: {len(result.detections)}. Detections: {total} ({by_class})."))
    if result.report:
        typer.echo(printable(f"Report: {result.report.absolute()}"))
    finish(result.failed, did_any=bool(result.detections))


def detect(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="Photos, or folders to search downwards.")
    ],
    output: options.Output,
    score: options.Score = None,
    model: options.ModelFile = None,
    threads: options.Threads = None,
    suppression: options.Suppression = "linear",
    annotate: Annotated[bool, Option("--annotate", help="Save pictures with boxes.")] = False,
    report: options.Report = True,
) -> None:
    """Find the vehicles in JPEG, PNG, TIFF and WebP files."""
    with progress_shown() as progress:
        result = skytally.detect(
            inputs,
            output,
            score=score,
            model=model,
            threads=threads,
            suppression=suppression,
            annotate=annotate,
            report=report,
            progress=progress,
        )
    _conclude(result)


def demo(output: options.Output = Path("skytally-demo")) -> None:
    """Draw a car park and find its cars."""
    from skytally.jobs import demo as job

    typer.echo(job.NOTE)
    _conclude(job.demo(output))
