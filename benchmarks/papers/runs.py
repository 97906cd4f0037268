"""The training runs behind the papers' tables, and how figures over seeds are shown."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from timing import SKYTALLY


@dataclass(frozen=True)
class Size:
    width: float
    batch: int
    steps: int
    optimizer: str
    side_px: int = 416
    window_px: int = 0

    def options(self, steps=None):
        return [
            f"--width={self.width}",
            f"--batch={self.batch}",
            f"--steps={round(steps or self.steps)}",
            f"--optimizer={self.optimizer}",
            f"--window={self.window_px}",
        ]


def train_all(commands_by_folder, at_once):
    """Finished runs are left alone, and stopped ones go on."""
    threads = {"OMP_NUM_THREADS": "1"} if at_once > 1 else {}

    def train(folder):
        if not (folder / "summary.json").exists():
            command = [*SKYTALLY, *commands_by_folder[folder], "-o", folder]
            subprocess.run(command, env=os.environ | threads, check=True, stdout=subprocess.DEVNULL)
            print(f"Trained {folder}", flush=True)

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(train, commands_by_folder))


def summary_of(folder):
    return json.loads(Path(folder, "summary.json").read_text())


def spread(values, scale=100, digits=1):
    """The mean, and half the range."""
    values = scale * np.array([value or 0 for value in values], float)
    half_range = f" ± {np.ptp(values) / 2:.{digits}f}" if len(values) > 1 else ""
    return f"{values.mean():.{digits}f}{half_range}"


def verdict(what, before, after, paper):
    """A change counts only if it goes the same way for every seed."""
    gains = 100 * (np.array(after) - np.array(before))
    is_clear = np.abs(gains.mean()) >= 0.5 and abs(np.sign(gains).sum()) == len(gains)
    word = ("appears" if gains.mean() > 0 else "is reversed") if is_clear else "does not appear"
    by_seed = ", ".join(f"{gain:+.1f}" for gain in gains)
    return (
        f"The gain from {what} **{word}**: {by_seed} points by seed, against the paper's {paper}."
    )


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
