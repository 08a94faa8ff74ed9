"""How much sooner several workers finish a study than one. It needs idle cores.

python bench/studies.py [--workers 2] [--runs 2] [--budget 1.0]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed_study(workers: int, runs: int, budget: float) -> tuple[float, dict[str, bytes]]:
    """The whole command's seconds, with starting the workers and drawing the figure, and its tables."""
    with tempfile.TemporaryDirectory() as out:
        options = ["--out", out, "--jobs", str(workers), "--runs", str(runs), "--budget", str(budget)]
        began = time.perf_counter()
        subprocess.run([sys.executable, "-m", "sggp", "study", "vectorial", *options], check=True, capture_output=True)
        return time.perf_counter() - began, {path.name: path.read_bytes() for path in Path(out).glob("*.csv")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--runs", type=int, default=2, help="of scalar and of vectorial SG-GP")
    parser.add_argument("--budget", type=float, default=1.0, help="the share of each run's published length")
    options = parser.parse_args()
    (one, tables), (several, others) = (timed_study(n, options.runs, options.budget) for n in (1, options.workers))
    print(f"1 worker {one:.1f} s, {options.workers} workers {several:.1f} s: {one / several:.2f} times as fast")
    if tables != others:
        sys.exit("the tables differ")


if __name__ == "__main__":
    main()
