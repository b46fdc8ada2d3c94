"""What observing an estate costs, beside its comparisons: python benchmarks/nightly.py [--pipelines 300]

Observing is the whole `harness nightly --observe` command on one worker: reading the exports, lineage, order,
readiness, comparisons, inherited differences, causes, records and summaries. The comparisons alone are one
process that calls `harness.compare` on the same files, with the same keys, and without the clock column.
One pipeline in 20 differs. Memory is the peak of all of the command's processes together, against that for
an estate a tenth the size.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

KEYS = ("order_id", "region,order_date")


def compare_alone(root):
    import harness

    different = 0
    for source in sorted((root / "snapshots" / "source" / "mart").iterdir()):
        is_detail = source.name.startswith("detail")
        target = root / "snapshots" / "target" / "mart" / source.name
        found = harness.compare(
            source, target, KEYS[not is_detail], ignore="loaded_at" if is_detail else None
        )
        different += is_detail and not found.matches
    print(different)


def main():
    from estates import write_estate, write_snapshots
    from measuring import measured

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipelines", type=int, default=300)
    parser.add_argument("--rows", type=int, default=100_000, help="of each pipeline's larger table")
    arguments = parser.parse_args()
    print(
        "| Pipelines | Rows each | Comparisons alone | Observing | Ratio | Peak memory | Against the first |"
    )
    print("|---|---|---|---|---|---|---|")
    first = None
    for count in (arguments.pipelines // 10, arguments.pipelines):
        with tempfile.TemporaryDirectory() as folder:
            root = write_estate(Path(folder), count)
            write_snapshots(root, count, arguments.rows)
            _, different, alone, _ = measured([str(Path(__file__).resolve()), "--alone"], root)
            _, morning, observing, memory = measured(
                ["-m", "harness", "nightly", "--observe", "--json"], root
            )
        counts, different = json.loads(morning)["counts"], int(different)
        assert (counts["different"], counts["equivalent"]) == (different, count - different), counts
        first = first or memory
        print(
            f"| {count} | {arguments.rows:,} | {alone:.1f} s | {observing:.1f} s | {observing / alone:.2f}x "
            f"| {memory:.0f} MB | {memory / first:.2f}x |"
        )


if __name__ == "__main__":
    compare_alone(Path.cwd()) if sys.argv[1:] == ["--alone"] else main()
