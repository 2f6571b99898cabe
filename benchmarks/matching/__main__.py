"""python -m benchmarks.matching quality|speed FOLDER...

A set is a folder with records.csv, or with a.csv and b.csv. Each has a column `id`, and matches.csv has the true
pairs as `a_id` and `b_id`. The files may be packed as .xz. Sets are also looked for below each folder.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.matching import people, quality, speed
from benchmarks.matching.sets import find_sets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for name, measure, parts in [
        ("quality", quality.measure, quality.PARTS),
        ("speed", speed.measure, speed.CONTESTANTS),
    ]:
        command = commands.add_parser(name)
        command.add_argument("folders", nargs="*", type=Path)
        command.add_argument("--people", type=int, metavar="N", help="Adds a set of this many generated records.")
        command.add_argument("--swap", action="store_true", help="Matches two lists the other way round.")
        command.add_argument("--only", nargs="+", choices=parts, default=list(parts))
        command.set_defaults(measure=measure)
    arguments = parser.parse_args()
    if not (arguments.folders or arguments.people):
        parser.error("Name a folder, or give --people.")

    with tempfile.TemporaryDirectory() as folder:
        if arguments.people:
            people.write(people.generate(arguments.people), Path(folder, "people"))
            arguments.folders.append(Path(folder))
        sets = find_sets(arguments.folders)
        arguments.measure([each.swapped() for each in sets] if arguments.swap else sets, arguments.only)


if __name__ == "__main__":
    main()
