"""The commands that place frames on a map."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import skytally
from skytally.cli import options
from skytally.cli.terminal import finish, progress_shown, say, show_notes
from skytally.training.recipe import LAPTOP_LANDMARKS


def locate(
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="Photos, videos, folders, or a stream's URL.")
    ],
    output: options.Output,
    map: Annotated[
        str | None, Option("--map", metavar="MAP", help="A georeferenced raster or tile service.")
    ] = None,
    method: Annotated[
        Literal["match", "landmarks"], Option(help="Match the map, or find a model's landmarks.")
    ] = "match",
    model: Annotated[Path | None, Option(metavar="FILE", help="From `skytally landmarks`.")] = None,
    score: options.Score = None,
    telemetry: options.Telemetry = None,
    independent: Annotated[
        bool, Option("--independent", help="Treat each frame as if it were the only one.")
    ] = False,
    near: options.Near = None,
    camera: Annotated[Path | None, Option(metavar="FILE", help="An OpenCV calibration.")] = None,
    fov: options.FieldOfView = None,
    pitch: options.Pitch = None,
    mavlink: Annotated[
        str | None,
        Option(metavar="URL", help="An ArduPilot link, to read hints and send GPS_INPUT."),
    ] = None,
    threads: options.Threads = None,
    report: options.Report = True,
    quiet: options.Quiet = False,
) -> None:
    """Find where each frame was taken, from a map and without GPS."""
    with progress_shown() as progress:
        result = skytally.locate(
            inputs,
            output,
            map=map,
            method=method,
            model=model,
            score=score,
            telemetry=telemetry,
            independent=independent,
            near=options.parse_near(near),
            camera=camera,
            fov=fov,
            pitch=pitch,
            mavlink=mavlink,
            threads=threads,
            report=report,
            progress=progress,
        )
    show_notes(result.notes)
    by_status = ", ".join(f"{status} {count}" for status, count in result.by_status.items())
    say(f"Frames: {len(result.rows)} ({by_status}).")
    if result.report:
        say(f"Report: {result.report.absolute()}")
    finish(result.failed, did_any=bool(result.rows))


def landmarks(
    maps: Annotated[
        list[str], Argument(metavar="MAP...", help="Georeferenced rasters, of one or more dates.")
    ],
    output: options.Output,
    places: Annotated[
        Path | None,
        Option("--landmarks", metavar="FILE", help="Points or outlines. Default: it picks them."),
    ] = None,
    count: Annotated[int, Option(help="How many to pick.")] = 25,
    height: Annotated[float, Option(metavar="METRES", help="Of the flights to come.")] = 120.0,
    fov: Annotated[float, Option(metavar="DEGREES", help="Across their frames' width.")] = 72.0,
    minutes: options.Minutes = None,
    steps: options.Steps = None,
    seed: options.Seed = LAPTOP_LANDMARKS.seed,
    width: options.Width = LAPTOP_LANDMARKS.width,
    batch: options.Batch = LAPTOP_LANDMARKS.batch,
    optimizer: options.Optimizer = LAPTOP_LANDMARKS.optimizer,
    window: options.Window = LAPTOP_LANDMARKS.window_px or 0,
    device: options.TrainingDevice = None,
    report: options.Report = True,
    quiet: options.Quiet = False,
) -> None:
    """Train a model that knows landmarks, for `locate --method landmarks`."""
    with progress_shown() as progress:
        result = skytally.landmarks(
            maps,
            output,
            places=places,
            count=count,
            height=height,
            fov=fov,
            minutes=minutes,
            steps=steps,
            recipe=replace(
                LAPTOP_LANDMARKS,
                seed=seed,
                width=width,
                batch=batch,
                optimizer=optimizer,
                window_px=window or None,
            ),
            device=device,
            report=report,
            progress=progress,
        )
    say(f"Landmarks: {len(result.landmarks)}; validation mAP {result.validation_map50:.3f}.")
    say(f"Model: {result.model.absolute()}")
    finish(result.failed)
