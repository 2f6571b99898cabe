"""The documents that are timed, as files."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.harness import Corpus
from tests.oracle import zipf_texts

FORM = " ".join(f"w{word}" for word in range(250))
"""Long enough that the rows which fill it in score as duplicates of each other."""
AWKWARD = {
    "copies": lambda: ["My parcel has not arrived, and the tracking page says nothing."] * 50_000,
    "form": lambda: [f"{FORM} Room {n % 37} of block b{n // 37 % 37} has fault f{n // 1369}." for n in range(50_000)],
    "giant": lambda: [" ".join(zipf_texts(200_000, 50, 200_000))[:50_000_000], *zipf_texts(2000, 50)],
    "templated": lambda: [
        f"Your order {n} from shop {n % 97} has been sent, and should arrive on day {n % 28}." for n in range(50_000)
    ],
}
MOST_CLASSES = 20


def documents_of(spelling: str) -> Iterator[dict]:
    """Each has a `class` and a `number` to learn, both made from its label."""
    if spelling in AWKWARD:
        documents = ({"id": row, "text": text, "label": row % 2} for row, text in enumerate(AWKWARD[spelling]()))
    else:
        documents = map(json.loads, Corpus.parse(spelling).lines())
    numbers: dict[object, int] = {}
    for each in documents:
        number = numbers.setdefault(each.get("label", each.get("target")), len(numbers)) % MOST_CLASSES
        yield {"id": each["id"], "text": each["text"], "class": f"class {number}", "number": number + 0.5}


def write_file(spelling: str, size: int, path: Path) -> int:
    """In the format of the path's extension. Gives the number of documents, which may be below `size`."""
    documents = list(islice(documents_of(spelling), size))
    if path.suffix == ".ndjson":
        with path.open("w") as file:
            file.writelines(json.dumps(each, ensure_ascii=False) + "\n" for each in documents)
    else:
        write = pyarrow.csv.write_csv if path.suffix == ".csv" else pyarrow.parquet.write_table
        write(pa.Table.from_pylist(documents), path)
    return len(documents)
