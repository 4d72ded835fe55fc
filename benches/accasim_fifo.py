"""Replays an SWF log under FIFO on AccaSim, on 240 processors. Arguments: the log, and a folder to work in."""

import collections
import collections.abc
import importlib
import json
import sys
from pathlib import Path


def main() -> None:
    log, folder = Path(sys.argv[1]), Path(sys.argv[2])
    # AccaSim 1.1.3 looks for this name where it was before Python 3.10.
    vars(collections)["Mapping"] = collections.abc.Mapping
    allocators = importlib.import_module("accasim.base.allocator_class")
    schedulers = importlib.import_module("accasim.base.scheduler_class")
    simulators = importlib.import_module("accasim.base.simulator_class")

    system = {
        "groups": {"node": {"core": 2, "mem": 1000}},
        "resources": {"node": 120},
        "equivalence": {"processor": {"core": 1}},
        "start_time": 0,
    }
    (folder / "system.json").write_text(json.dumps(system))
    simulator = simulators.Simulator(
        str(log),
        str(folder / "system.json"),
        schedulers.FirstInFirstOut(allocators.FirstFit()),
        RESULTS_FOLDER_PATH=str(folder),
        scheduling_output=False,
        show_statistics=False,
    )
    simulator.start_simulation()


if __name__ == "__main__":
    main()
