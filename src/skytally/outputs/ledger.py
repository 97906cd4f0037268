"""Remember what a run wrote, so that the next can tell its stale files from the user's work."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from skytally.atomic import replacing
from skytally.digests import file_digest
from skytally.errors import InputError

_NAME = ".skytally-written"
_EDITABLE = ("vehicles.geojson", "vehicles.gpkg", "vehicles.kml", "counts.csv", "visits.csv")
_OF_TRACKS = ("crossings.csv", "movements.csv", "dwell.csv", "journeys.csv", "trajectories.geojson")


def make_room(folder: Path, due: Sequence[Path], absorbed: Path | None) -> list[str]:
    """Delete our files that are no longer due, and rename edited ones that are. Says which."""
    ours = (folder / _NAME).read_text().split() if (folder / _NAME).exists() else []
    messages = []
    if (folder / "vehicles.gpkg-wal").exists():
        raise InputError(folder / "vehicles.gpkg", "is open in another program; close it first")
    is_absorbed = (
        absorbed and (folder / _EDITABLE[0]).exists() and absorbed.samefile(folder / _EDITABLE[0])
    )
    named = (folder / name for name in (*_EDITABLE, *_OF_TRACKS, "annotated.webm", "report.html"))
    for path in filter(Path.is_file, (*named, *folder.glob("mosaic*.tif"))):
        if file_digest(path) in ours:
            if path not in due:
                path.unlink()
        elif (
            path in due
            and path.suffix != ".html"
            and not (is_absorbed and path.name == _EDITABLE[0])
        ):
            names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            messages.append(f"{path.name} held edits, so it was kept as {kept.name}")
    return messages


def record_written(folder: Path, paths: Sequence[Path]) -> None:
    with replacing(folder / _NAME) as draft:
        draft.write_text("\n".join(map(file_digest, paths)))
