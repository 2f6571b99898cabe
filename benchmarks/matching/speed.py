"""Times matching from CSV files on disk to a CSV file of entities or matches. Each contestant has a fresh process."""

import tempfile
from pathlib import Path

from benchmarks.harness import CORES, in_fresh_process
from benchmarks.matching.sets import LabelledSet, implied_pairs, read_csv
from benchmarks.matching.tables import print_head, print_row

CONTESTANTS = {
    "splink": "matching.peer.entities",
    "library": "matching.interfaces.library",
    "command": "matching.interfaces.command",
    "http": "matching.interfaces.http",
}


def f1_of(labelled: LabelledSet, output: Path) -> float:
    """Scores the default table, which in two lists has only each record's best match."""
    rows = read_csv(output)
    if labelled.is_one_list:
        return labelled.scores(implied_pairs(rows)).f1
    matched = rows[rows["match"] != ""]
    return labelled.scores(set(labelled.pairs(matched["id"], matched["match"]))).f1


def measure(sets: list[LabelledSet], contestants: list[str]) -> None:
    print(f"{CORES} cores")
    print_head("set", "records", "contestant", "time", "peak of the largest process", "pair F1")
    for labelled in sets:
        # Splink's model suits the generated columns alone.
        suits_splink = labelled.is_one_list and {"first_name", "date_of_birth", "email"} <= set(labelled.lists[0])
        for name in [name for name in contestants if name != "splink" or suits_splink]:
            with tempfile.TemporaryDirectory() as folder:
                output = Path(folder, "output.csv")
                timing = in_fresh_process(CONTESTANTS[name], labelled.files, output)
                cells = [f"{timing.seconds:.2f} s", f"{timing.megabytes:,.0f} MB", f"{f1_of(labelled, output):.4f}"]
            print_row(labelled.name, f"{sum(map(len, labelled.lists)):,}", name, *cells)
