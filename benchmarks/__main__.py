import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import growth, loading, overheads, soak, speed, warmtree
from benchmarks.common import Bench
from xbench.runner.process.resources import hardware

PARTS = {
    "speed": speed.against_the_authors,
    "wrmf": speed.against_implicit,
    "accuracy": speed.against_published,
    "threads": speed.two_threads,
    "warmtree": warmtree.against_swiftxml,
    "reading": overheads.reading,
    "loading": loading.against_scikit_learn,
    "scoring": overheads.scoring,
    "startup": overheads.startup,
    "growth": growth.tenfold,
    "sparsity": growth.pdsparse_by_labels,
    "scale": growth.million_labels,
    "soak": soak.soak,
    "interrupts": soak.interrupts,
}

parser = argparse.ArgumentParser("python -m benchmarks", description="Print each part's figures as Markdown tables.")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"from {', '.join(PARTS)}; all if none is given")
parser.add_argument("--data", type=Path, default=os.environ.get("XBENCH_DATA", "../shared/data"))
parser.add_argument("--out", type=Path, help="keep the real data sets' results and models in this folder")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - PARTS.keys():
    parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")

print(hardware())
with tempfile.TemporaryDirectory() as scratch:
    bench = Bench(arguments.data.resolve(), arguments.out or Path(scratch, "results"), Path(scratch))
    for part in arguments.parts or PARTS:
        print(f"\n## {part}", flush=True)
        PARTS[part](bench)
