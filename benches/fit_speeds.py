"""Makes src/perf/data/constants.toml and timings.toml again, and prints the errors of the first.

GPUPLAN_DATA=DATA python3 benches/fit_speeds.py target/release/gpuplan [constants | timings]
"""

import csv
import os
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

MEASURED = Path(os.environ["GPUPLAN_DATA"]) / "measured"
DATA = Path(__file__).resolve().parent.parent / "src" / "perf" / "data"
FOR_CONSTANTS = [
    "llama-70b-2025",
    "gpt-oss-120b-2025",
    "deepseek-r1-2025",
    "deepseek-r1-2026",
    "moe-2026-means",
    "nvidia-sweeps",
    "deepseek-r1-disaggregated",
    "disaggregated-means",
    "closed-loop-70b",
    "cloudrift",
]
# In each of these, the runs of one setup share an engine version and a recipe.
FOR_TIMINGS = ["closed-loop-70b", "llama-70b-2025", "gpt-oss-120b-2025", "deepseek-r1-2025"]
SETUP = ["model", "gpu", "gpus", "engine", "precision", "expert_parallel", "attention_dp"]
FEWEST_RUNS = 10
# A timing is shipped only if it clearly beats the datasheet model on runs that its fit did not see.
WORST_MEDIAN, WORST_P90 = 0.06, 0.15
HEADING = """\
# Written by benches/fit_speeds.py. Fitted to runs of 2025 by InferenceMAX (SemiAnalysis, AMD and NVIDIA; Apache-2.0).
# Errors are shares, on runs that were left out of the fit.
"""


def fit_constants(binary: str) -> None:
    tables = [str(MEASURED / f"{name}.csv") for name in FOR_CONSTANTS]
    subprocess.run([binary, "fit-constants", *tables, "-o", str(DATA / "constants.toml")], check=True)


def setup(row: dict[str, str]) -> tuple[str, ...]:
    return tuple(row.get(column) or "1" for column in SETUP)


def with_enough_runs(name: str, folder: Path) -> Path:
    with open(MEASURED / f"{name}.csv") as file:
        rows = list(csv.DictReader(file))
    runs = Counter(setup(row) for row in rows)
    with open(folder / "runs.csv", "w", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(row for row in rows if runs[setup(row)] >= FEWEST_RUNS)
    return folder / "runs.csv"


def is_worth_shipping(text: str) -> bool:
    timing = tomllib.loads(text)
    error = timing["calibrated"]["error"]
    is_close: bool = error["median"] <= WORST_MEDIAN and error["p90"] <= WORST_P90
    # A cache of another size than the model's shape gives is a trait of that one recipe.
    return is_close and "kv_tokens" not in timing


def fit_timings(binary: str) -> None:
    shipped = HEADING
    for name in FOR_TIMINGS:
        with tempfile.TemporaryDirectory() as folder:
            fitted = Path(folder) / "timing.toml"
            runs = with_enough_runs(name, Path(folder))
            subprocess.run([binary, "calibrate", str(runs), "-o", str(fitted)], check=True, stdout=subprocess.DEVNULL)
            lines = [line for line in fitted.read_text().splitlines() if line and not line.startswith("#")]
        timings = "\n".join(lines).split("[[timing]]\n")[1:]
        kept = [timing for timing in timings if is_worth_shipping(timing)]
        print(f"{name}: {len(kept)} of {len(timings)} timings are shipped")
        shipped += "".join(f"\n[[timing]]\n{timing.strip()}\n" for timing in kept)
    (DATA / "timings.toml").write_text(shipped)


def main() -> None:
    binary, *parts = sys.argv[1:]
    if parts != ["timings"]:
        fit_constants(binary)
    if parts != ["constants"]:
        fit_timings(binary)


if __name__ == "__main__":
    main()
