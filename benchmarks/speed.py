"""skytally beside YOLO26n and SAHI, on two cores, in one run."""

import argparse
import csv
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import skytally
from skytally.simulation.car_park import draw_car_park
from skytally.sources.photos import read_photo

DATA = Path(os.environ.get("SKYTALLY_DATA", "../shared/data")).absolute()
SKYTALLY = [sys.executable, "-m", "skytally"]
COPIES = 18
# A child's peak memory starts from its parent's, so a small parent measures it.
PEAK_KB = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def run(command, folder):
    """Seconds taken, and the last line printed."""
    started_s = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started_s, done.stdout.splitlines()[-1]


def median_s(work, repeats):
    times_s = []
    for _ in range(repeats):
        started_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - started_s)
    return statistics.median(times_s)


def sample_photo(folder):
    photo = DATA / "flights/brighton/full/DJI_0034.JPG"
    if not photo.exists():
        print(f"{photo} is missing, so a drawn car park stands in for it.")
        photo = folder / "drawn.jpg"
        cv2.imwrite(photo, cv2.resize(draw_car_park(60).rgb[..., ::-1], (4000, 2250)))
    return photo


def compare_networks(rgb, peers, folder):
    frames = {
        "the photo": cv2.resize(rgb, (2560, 1440), interpolation=cv2.INTER_AREA),
        "a full car park": cv2.resize(draw_car_park(400).rgb, (2560, 1440)),
    }
    np.save(folder / "frame.npy", frames["the photo"])
    peer_ms = json.loads(run([*peers, "network", "frame.npy"], folder)[1])
    print("YOLO26n, 2560x1440: " + ", ".join(f"{n} {ms:.0f} ms" for n, ms in peer_ms.items()))
    detector = skytally.Detector(threads=2)
    for name, frame in frames.items():
        count = len(detector(frame))
        ours_ms = 1000 * median_s(lambda frame=frame: detector(frame), 21)
        ratio = min(peer_ms.values()) / ours_ms
        print(f"Detector, {name} ({count} found): {ours_ms:.0f} ms, {ratio:.1f}x the fastest")


def compare_jobs(photo, peers, folder):
    (folder / "photos").mkdir()
    for copy in range(COPIES):
        shutil.copy(photo, folder / "photos" / f"{copy:02}.jpg")
    ours_s = median_s(lambda: run([*SKYTALLY, "detect", "photos", "-o", "out"], folder), 3)
    with (folder / "out/detections.csv").open() as file:
        per_photo = len(list(csv.DictReader(file))) / COPIES
    sahi_s, _ = run([*peers, "sahi", "photos"], folder)
    print(f"SAHI, {COPIES} photos: {sahi_s:.1f} s")
    print(f"skytally detect ({per_photo:g} found in each): {ours_s:.2f} s, {sahi_s / ours_s:.1f}x")


def measure_limits(rgb, folder):
    print(f"skytally --help: {median_s(lambda: run([*SKYTALLY, '--help'], folder), 5):.2f} s")
    huge = np.tile(rgb[..., ::-1], (4, 3, 1))[:8400, :12000]
    for name in ("huge.jpg", "huge.png"):
        cv2.imwrite(folder / name, huge)
        command = [sys.executable, "-c", PEAK_KB, *SKYTALLY, "detect", name, "-o", "out"]
        seconds, peak_kb = run([*command, "--annotate"], folder)
        print(f"{name}, 100 megapixels: {seconds:.1f} s, {int(peak_kb) * 1024 / 1e9:.2f} GB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="the peers' Python")
    peers = [parser.parse_args().peers.absolute(), Path(__file__).with_name("peers.py").absolute()]
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print("The peers' weights are random: these are timings, and say nothing of accuracy.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        photo = sample_photo(folder)
        rgb = read_photo(photo)
        compare_networks(rgb, peers, folder)
        compare_jobs(photo, peers, folder)
        measure_limits(rgb, folder)


if __name__ == "__main__":
    main()
