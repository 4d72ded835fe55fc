"""Times whole gpuplan processes against other simulators and against themselves, and prints a Markdown table.

    GPUPLAN_DATA=FOLDER python3 benches/compare.py [CASE...]

FOLDER holds requests/azure-2023-conv.csv, requests/mooncake-synthetic.jsonl and jobs/hpc2n.swf. Rivals run in turn, and
the best time of each counts.
"""

import json
import math
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
GPUPLAN = ROOT / "target/release/gpuplan"
Command = list[str | Path]
Rows = Iterator[tuple[str, str]]


@dataclass
class Timing:
    wall: float
    cpu: float
    gigabytes: float
    output: str

    def design(self) -> Any:
        return json.loads(self.output)["designs"][0]


def timed(command: Command) -> Timing:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if status:
            sys.exit(f"failed: {' '.join(map(str, command))}")
        output.seek(0)
        return Timing(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, output.read())


def best_of(rounds: int, *commands: Command) -> list[Timing]:
    all_rounds = [[timed(command) for command in commands] for _ in range(rounds)]
    return [min(timings, key=lambda timing: timing.wall) for timings in zip(*all_rounds, strict=True)]


def run(folder: Path, study: str, threads: int = 1) -> Command:
    path = folder / f"study-{len(list(folder.iterdir()))}.toml"
    path.write_text(f"version = 1\n{study}")
    return [GPUPLAN, "run", path, "--json", "--threads", str(threads)]


def data(name: str) -> Path:
    if "GPUPLAN_DATA" not in os.environ:
        sys.exit("set GPUPLAN_DATA to the folder with the public traces")
    return Path(os.environ["GPUPLAN_DATA"]).resolve() / name


def serving(trace: Path, replicas: int, routing: str = "least-loaded", slowdown: int = 1) -> str:
    return f"""
services.chat = {{ trace = {json.dumps(str(trace))}, model = "llama-3.1-8b", routing = "{routing}" }}
designs.a.pools.main = {{ node = "server-8x-h100", count = {replicas // 8 + 1} }}
designs.a.deploy.chat = {{ replicas = {replicas}, max_sequences = 256, max_batch_tokens = 8192 }}
[[timing]]
model = "llama-3.1-8b"
gpu = "h100-sxm"
step = "{6 * slowdown}ms"
per_prefill_token = "{28 * slowdown}us"
per_sequence = "{20 * slowdown}us"
per_context_token = "{45 * slowdown}ns"
kv_tokens = 450000
"""


def jobs_on(trace: Path, nodes: int | str, blocked: str = "backfill", gpus: int = 8) -> str:
    return f"""
jobs.work.trace = {json.dumps(str(trace))}
nodes.box = {{ gpu = "h100-sxm", gpus = {gpus}, price = 1 }}
designs.a = {{ pools.main = {{ node = "box", count = {nodes} }}, scheduler.blocked = "{blocked}" }}
"""


def chat_log(folder: Path, count: int, replicas: int) -> Path:
    """About five requests a second for each replica."""
    per_day = 5 * 86_400 * replicas
    path = folder / f"chat-{count}-{replicas}.csv"
    days = max(1, round(count / per_day))
    if not path.exists():
        options = f"--days {days} --per-day {count // days} --shape flat".split()
        subprocess.run([GPUPLAN, "synth", "chat", *options, "-o", path], check=True)
    return path


def job_log(folder: Path, count: int, nodes: int, loads: tuple[float, ...] = (0.95,)) -> Path:
    """Jobs of 1 to 64 GPUs, an hour long on average. The load takes each of its values for an equal share of them."""
    dice, now = random.Random(1), 0.0
    sizes = [1] * 60 + [2] * 15 + [4] * 10 + [8] * 10 + [16] * 3 + [32, 64]
    rate = 8 * nodes / (3600 * sum(sizes) / len(sizes))
    path = folder / f"jobs-{count}-{nodes}-{len(loads)}.csv"
    with path.open("w") as file:
        file.write("submit,duration,gpus,limit\n")
        for job in range(count):
            now += dice.expovariate(rate * loads[job * len(loads) // count])
            duration = dice.expovariate(1 / 3600)
            file.write(f"{now:.3f},{duration:.0f},{dice.choice(sizes)},{duration * dice.uniform(1, 3) + 60:.0f}\n")
    return path


def inference_lab(folder: Path) -> Rows:
    crate, log = ROOT / "benches/inference-lab", data("requests/azure-2023-conv.csv")
    subprocess.run(["cargo", "build", "--release", "--quiet", "--examples"], cwd=crate, check=True)
    for name, replicas, slowdown in [("4 replicas", 4, 1), ("overloaded", 1, 3)]:
        peer: Command = [crate / "target/release/examples/peer", log, str(replicas), str(slowdown)]
        own = run(folder, serving(log, replicas, "round-robin", slowdown))
        theirs, *ours = best_of(5, peer, own, own, own)
        best = min(ours, key=lambda timing: timing.wall)
        gap = best.design()["services"]["chat"]["latency_ms"]["mean"] / json.loads(theirs.output)["latency_ms"] - 1
        times = f"{best.wall * 1e3:.0f} ms against {theirs.wall:.2f} s; mean latency differs by {abs(gap):.3%}"
        yield (
            f"Azure conversations, {name}, against inference-lab",
            f"{theirs.wall / best.wall:.0f} times faster: {times}",
        )


def accasim(folder: Path) -> Rows:
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", "accasim==1.1.3"], check=True)
    # AccaSim refuses rows with an unknown run time or memory, so both get the log without them.
    rows = [line.split() for line in data("jobs/hpc2n.swf").read_text().splitlines() if line.strip()[:1].isdigit()]
    kept = [[*row[:6], "1", row[4], row[8], "1", *row[10:]] for row in rows if int(row[3]) >= 0 and int(row[4]) > 0]
    log = folder / "hpc2n.swf"
    log.write_text("; MaxProcs: 240\n" + "".join(" ".join(row) + "\n" for row in kept))
    peer: Command = [folder / "venv/bin/python", ROOT / "benches/accasim_fifo.py", log, folder]
    own = run(folder, jobs_on(log, 240, "wait", gpus=1))
    theirs, *ours = best_of(3, peer, own, own, own)
    best = min(ours, key=lambda timing: timing.wall)
    their_wait = re.search(r"waiting times?: ([\d.]+)", "".join(path.read_text() for path in folder.glob("stats-*")))
    waits = f"mean wait {best.design()['jobs']['work']['wait_s']['mean']:,.0f} s"
    waits += f" against {float(their_wait[1]):,.0f} s" if their_wait else ""
    times = f"{best.wall * 1e3:.0f} ms against {theirs.wall:.1f} s; {waits}"
    yield "HPC2N under FIFO, against AccaSim", f"{theirs.wall / best.wall:.0f} times faster: {times}"


def many_requests(folder: Path) -> Rows:
    timing = timed(run(folder, serving(chat_log(folder, 100_000_000, 64), 64), threads=8))
    rate = timing.design()["services"]["chat"]["completed"] / timing.cpu / 1e6
    yield (
        "100 million requests on 64 replicas",
        f"{rate:.2f} million a CPU-second; {timing.gigabytes:.2f} GB on 8 threads",
    )


def many_jobs(folder: Path) -> Rows:
    (timing,) = best_of(2, run(folder, jobs_on(job_log(folder, 1_000_000, 1250, (0.95, 1.25, 0.75, 0.95)), 1250)))
    queued = max(json.loads(timing.output)["featured"]["waiting_gpus"]) / 3.54
    yield (
        "1 million jobs, backfill, 10,000 GPUs",
        f"{1e6 / timing.cpu:,.0f} a CPU-second; about {queued:,.0f} queued at the worst",
    )


def scaling(folder: Path) -> Rows:
    count = 17_280_000
    sizes = [(count // 10, 4), (count, 4), (count, 40)]
    short, long, wide = best_of(2, *(run(folder, serving(chat_log(folder, *size), size[1])) for size in sizes))
    yield "Ten times the requests", f"{long.cpu / short.cpu:.1f} times the time"
    yield "Ten times the replicas, 4 to 40", f"{wide.cpu / long.cpu:.2f} times the time for a request"
    sizes = [(50_000, 125), (500_000, 125), (500_000, 1250)]
    short, long, wide = best_of(2, *(run(folder, jobs_on(job_log(folder, *size), size[1])) for size in sizes))
    yield "Ten times the jobs", f"{long.cpu / short.cpu:.1f} times the time"
    yield "Ten times the nodes, 125 to 1,250", f"{wide.cpu / long.cpu:.2f} times the time for a job"


def features(folder: Path) -> Rows:
    """100,000 jobs in a week, of 1,000 teams and 500 users, on a cluster that is full by day."""
    dice = random.Random(1)
    jobs: list[str] = []
    while len(jobs) < 100_000:
        submit = dice.uniform(0, 7 * 86_400)
        if dice.random() * 1.6 < 1 + 0.6 * math.sin(2 * math.pi * (submit / 86_400 - 0.3)):
            duration = min(max(dice.lognormvariate(7.5, 1.1), 10), 86_400)
            jobs.append(
                f"{submit:.1f},{duration:.0f},t{dice.randrange(1000)},u{dice.randrange(500)},{dice.randrange(3)}"
            )

    def log(name: str, sizes: list[float], has_host: bool = False) -> Path:
        rows = ["submit,duration,team,user,priority,gpus,cpus,memory"]
        for job in jobs:
            gpus = dice.choice(sizes)
            host = f"{dice.randrange(2, 13, 2) * gpus},{dice.randrange(4, 100) * gpus}GiB" if has_host else ","
            rows.append(f"{job},{gpus},{host}")
        (folder / name).write_text("\n".join(rows))
        return folder / name

    def study(trace: Path, scheduler: str = "", pool: str = 'node = "server-8x-h100", count = 194') -> Command:
        text = f"""
jobs.work = {{ trace = {json.dumps(str(trace))}, checkpoint = {{ every = "30m", takes = "30s", restart = "1m" }} }}
nodes.lean = {{ like = "server-8x-h100", cpus = 50, memory = "400GiB" }}
designs.a = {{ pools.main = {{ {pool} }}, scheduler = {{ {scheduler} }} }}
"""
        return run(folder, text)

    sizes: list[float] = [1, 1, 1, 1, 2, 2, 4, 8]
    plain, shapes = log("plain.csv", sizes), log("shapes.csv", sizes, has_host=True)
    fractions = log("fractions.csv", [0.1, 0.25, 0.25, 0.5, 0.5, 1])
    studies = {
        "Pre-emption": study(plain, 'order = "priority", preempt = true'),
        "Limits for each user": study(plain, "per_user.gpus = 64"),
        "Fair share over 1,000 teams": study(plain, 'order = "fair-share"'),
        "Varied CPUs and memory": study(shapes),
        "The same on nodes that are short of both": study(shapes, pool='node = "lean", count = 196'),
        "MIG on demand": study(fractions, pool='node = "server-8x-h100", count = 42, sharing = "mig"'),
    }
    backfill, *others = best_of(3, study(plain), *studies.values())
    for name, timing in zip(studies, others, strict=True):
        yield name, f"{timing.cpu / backfill.cpu:.1f} times plain backfill"


def routers(folder: Path) -> Rows:
    """Prompts of about 30 blocks, on 64 replicas."""
    trace = f"{{ path = {json.dumps(str(data('requests/mooncake-synthetic.jsonl')))}, scale = 60 }}"

    def study(keys: str) -> Command:
        text = f"""
services.chat = {{ trace = {trace}, model = "llama-3.1-8b", {keys} }}
designs.a = {{ pools.main = {{ node = "server-8x-h100", count = 8 }}, deploy.chat.replicas = 64 }}
"""
        return run(folder, text)

    keys = ['routing = "cache-aware"', "prefix_cache = true", 'routing = "least-loaded"']
    aware, cached, plain = best_of(3, *map(study, keys))
    rate = aware.design()["services"]["chat"]["requests"] / aware.cpu
    ratios = f"{aware.cpu / cached.cpu:.1f} times least-loaded with a prefix cache, {aware.cpu / plain.cpu:.1f} without"
    yield "Cache-aware routing over 64 replicas", f"{rate:,.0f} requests a CPU-second; {ratios}"


def threads(folder: Path) -> Rows:
    study = jobs_on(job_log(folder, 50_000, 125), "{ from = 121, to = 184 }")
    one, two = best_of(3, run(folder, study), run(folder, study, threads=2))
    yield "A sweep of 64 designs on two threads", f"{one.wall / two.wall:.2f} times one thread"


def examples(_: Path) -> Rows:
    for command, study in [("run", "example"), ("size", "size-platform")]:
        (timing,) = best_of(1, [GPUPLAN, command, ROOT / f"configs/{study}.toml", "--json", "--threads", "2"])
        yield f"`gpuplan {command} configs/{study}.toml` on two threads", f"{timing.wall:.1f} s"


CASES: list[Callable[[Path], Rows]] = [
    inference_lab,
    accasim,
    many_requests,
    many_jobs,
    scaling,
    features,
    routers,
    threads,
    examples,
]


def main() -> None:
    known = {case.__name__: case for case in CASES}
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"unknown case {unknown.pop()}; use any of {', '.join(known)}")
    subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    print("| Work | Result |\n|---|---|")
    for name in sys.argv[1:] or known:
        with tempfile.TemporaryDirectory() as folder:
            for work, result in known[name](Path(folder)):
                print(f"| {work} | {result} |", flush=True)


if __name__ == "__main__":
    main()
