"""Measures how often the `range` of `size` holds on public job logs, and prints a Markdown table.

    GPUPLAN_DATA=FOLDER python3 benches/range_coverage.py BINARY [LOG...]

FOLDER holds the logs under jobs/. docs/accuracy.md has the method.
"""

import csv
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

DAY = 86400
SEEN_DAYS = 28
STUDY = """
[jobs.a]
trace = "jobs.csv"
sla = [{ wait = "1h", share = 0.95 }]

[designs.a.pools.main]
node = "server-8x-h100"
count = { from = 1, to = 10000 }
"""


class Job(NamedTuple):
    submit: float
    duration: float
    gpus: int
    group: str


class Trial(NamedTuple):
    recommended: int
    low: int
    high: int
    needed: int


def rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open() as file:
        yield from csv.DictReader(file)


def unix_time(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def philly(folder: Path) -> Iterator[Job]:
    for row in rows(folder / "philly.csv"):
        submit = unix_time(row["timestamp"]) - unix_time("2017-09-25")
        yield Job(submit, float(row["duration"]), int(row["num_gpus"]), row["cluster"])


def theta(folder: Path) -> Iterator[Job]:
    for row in rows(folder / "theta.csv"):
        submit = float(row["submit_time"]) - unix_time("2023-01-01")
        yield Job(submit, float(row["run_time"]), int(float(row["node_num"])), row["user"])


def hpc2n(folder: Path) -> Iterator[Job]:
    for line in (folder / "hpc2n.swf").read_text(errors="replace").splitlines():
        fields = line.split()
        if fields and not line.startswith(";"):
            yield Job(float(fields[1]), float(fields[3]), int(fields[4]), fields[11])


def earth(folder: Path) -> Iterator[Job]:
    for row in rows(folder / "helios-earth-rebuilt.csv"):
        submit = float(row["submit"]) - unix_time("2020-05-01")
        yield Job(submit, float(row["duration"]), int(row["gpus"]), row["partition"])


# Each with the days of it that are used, and how many seeds draw halves of it.
LOGS: dict[str, tuple[Callable[[Path], Iterator[Job]], int, int]] = {
    "philly": (philly, 77, 5),
    "theta": (theta, 119, 1),
    "hpc2n": (hpc2n, 56, 1),
    "earth": (earth, 31, 1),
}


def whole_and_halves(jobs: list[Job], seeds: int) -> Iterator[list[Job]]:
    yield jobs
    groups = sorted({job.group for job in jobs})
    for seed in range(1, seeds + 1):
        draw = random.Random(seed)
        for _ in range(4):
            half = set(draw.sample(groups, len(groups) // 2))
            yield [job for job in jobs if job.group in half]


def size(binary: str, jobs: list[Job], settings: str, *flags: str) -> Any:
    with tempfile.TemporaryDirectory() as name:
        lines = [f"{job.submit},{max(1, job.duration)},{job.gpus}\n" for job in jobs]
        Path(name, "jobs.csv").write_text("submit,duration,gpus\n" + "".join(lines))
        study = Path(name, "study.toml")
        study.write_text(f"version = 1\n{settings}\n{STUDY}")
        run = subprocess.run([binary, "size", str(study), "--json", *flags], capture_output=True, check=True)
    return json.loads(run.stdout)


def recommended_gpus(results: Any) -> int:
    return int(next(design["gpus"] for design in results["designs"] if design["name"] == results["recommended"]))


def trial(binary: str, jobs: list[Job], first_day: int) -> Trial | None:
    """None where `size` gives no range."""
    start, end = first_day * DAY, (first_day + SEEN_DAYS) * DAY
    seen = [job for job in jobs if start <= job.submit < end]
    unseen = [job for job in jobs if not start <= job.submit < end]
    results = size(binary, seen, f'horizon = "{SEEN_DAYS}d"')
    if not results["range"]:
        return None
    needed = recommended_gpus(size(binary, unseen, "", "--quick"))
    return Trial(recommended_gpus(results), results["range"]["gpus_low"], results["range"]["gpus_high"], needed)


def main() -> None:
    if len(sys.argv) < 2 or set(sys.argv[2:]) - set(LOGS):
        sys.exit(f"{__doc__}\nLOG is any of {', '.join(LOGS)}.")
    binary, folder = sys.argv[1], Path(os.environ["GPUPLAN_DATA"], "jobs")
    print("| Log | Held | Needed more | Needed less | No range | Median width |\n|---|---|---|---|---|---|")
    for name in sys.argv[2:] or LOGS:
        read, days, seeds = LOGS[name]
        jobs = sorted(job for job in read(folder) if 0 <= job.submit < days * DAY and job.gpus > 0)
        tried = [trial(binary, part, day) for part in whole_and_halves(jobs, seeds) for day in (0, days - SEEN_DAYS)]
        trials = [one for one in tried if one]
        more = sum(one.needed > one.high for one in trials)
        less = sum(one.needed < one.low for one in trials)
        width = statistics.median((one.high - one.low) / one.recommended for one in trials)
        held = f"{len(trials) - more - less} of {len(trials)}"
        print(f"| {name} | {held} | {more} | {less} | {len(tried) - len(trials)} | {width:.0%} |", flush=True)


if __name__ == "__main__":
    main()
