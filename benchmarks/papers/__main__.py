"""Train and measure both papers' methods, and write docs/papers.md. A stopped run goes on."""

import argparse
import json
from pathlib import Path

import jinja2

from papers import landmarks, vehicles
from papers.runs import summary_of, train_all

HERE = Path(__file__).parent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="the papers' own sizes, for a GPU")
    parser.add_argument("--work", type=Path, default=HERE.parents[1] / "runs" / "papers")
    parser.add_argument("--at-once", type=int, help="runs at a time; 2, or with --full 1")
    arguments = parser.parse_args()
    is_full = arguments.full
    work, seeds = arguments.work / ("full" if is_full else "cut"), (0, 1)
    a, b = (vehicles.FULL, landmarks.FULL) if is_full else (vehicles.CUT, landmarks.CUT)
    compared_steps = round(b.steps * (1 if is_full else landmarks.CUT_COMPARED_SHARE))
    stages = (
        landmarks.first_commands(work, b, compared_steps),
        vehicles.commands(work, a, seeds)
        | landmarks.compared_commands(work, b, compared_steps, seeds),
    )
    for commands in stages:
        train_all(commands, arguments.at_once or (1 if is_full else 2))

    figures = {}
    trained_at = max((folder / "summary.json").stat().st_mtime for one in stages for folder in one)
    for name, paper in (("a", vehicles), ("b", landmarks)):
        measured = work / f"{name}.json"
        if not measured.exists() or measured.stat().st_mtime < trained_at:
            measured.write_text(json.dumps(paper.measure(work, seeds)))
        figures[name] = json.loads(measured.read_text())
    page = jinja2.Template((HERE / "page.md").read_text(), undefined=jinja2.StrictUndefined)
    runs = (path.parent for path in work.rglob("checkpoint.safetensors"))
    hours = sum(summary_of(folder)["training_seconds"] for folder in runs) / 3600
    facts = {"sizes": (a, b), "compared_steps": compared_steps, "seeds": seeds, "hours": hours}
    text = page.render(is_full=is_full, **figures, **facts)
    (HERE.parents[1] / "docs" / "papers.md").write_text(text + "\n")


if __name__ == "__main__":
    main()
