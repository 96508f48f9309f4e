"""Beauty with its signal destroyed: does the run say so, and do its labels harm ALS on the test rows?

python -m benchmarks.lift_controls [--runs out/lift]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.lift import DATA, FIXED, Task, build
from benchmarks.timing import data_folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("out/lift"))
    out = parser.parse_args().runs / "beauty"
    folder, random = data_folder() / "beauty", np.random.default_rng(0)
    rows = pd.read_csv(folder / DATA["beauty"]["interactions"], sep="\t", dtype={"item_id": str})
    items = pd.read_json(folder / DATA["beauty"]["items"], lines=True, dtype=False).drop(columns="related")
    controls = {
        "Metadata shuffled among items": {"items": items.assign(asin=random.permutation(items["asin"]))},
        "Items shuffled among rows": {
            "interactions": rows.assign(item_id=random.permutation(rows["item_id"]))
        },
    }
    for name, inputs in controls.items():
        graph = build("beauty", out, 0, **inputs)
        task, labels = Task(graph, "test"), graph.matrix("pseudo_label", "user", "item")
        before, after = (task.als(matrix, FIXED["beauty"], 0) for matrix in (task.train, task.train + labels))
        verdict = graph.manifest["labeller"]["verdict"]
        print(f"| {name} | {task.recall(before):.4f} | {task.recall(after):.4f} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
