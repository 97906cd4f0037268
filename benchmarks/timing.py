"""What the speed benchmarks share."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

DATA = Path(os.environ.get("SKYTALLY_DATA", "../shared/data")).absolute()
SKYTALLY = [sys.executable, "-m", "skytally"]
# A child's peak memory starts from its parent's, so a small parent measures it.
_PEAK_KB = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def start(description, parts):
    """Keep to two cores; return the command that runs a peer, and the parts asked for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--peers", type=Path, default=".venv-peers/bin/python")
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    peers = [arguments.peers.absolute(), Path(__file__).with_name("peers.py").absolute()]
    return peers, [parts[name] for name in arguments.only]


def run(command, folder, is_fresh=True):
    """Seconds taken, and the last line printed."""
    if is_fresh:  # Finished work would be kept.
        shutil.rmtree(Path(folder, "out"), ignore_errors=True)
    started_s = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started_s, done.stdout.splitlines()[-1]


def detect_with_peak(arguments, folder, job="detect"):
    """Seconds and peak gigabytes of `skytally detect`, or of another job, into `out`."""
    command = [sys.executable, "-c", _PEAK_KB, *SKYTALLY, job, *arguments, "-o", "out"]
    seconds, peak_kb = run(command, folder)
    return seconds, int(peak_kb) * 1024 / 1e9


def median_s(work, repeats):
    times_s = []
    for _ in range(repeats):
        started_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - started_s)
    return statistics.median(times_s)
