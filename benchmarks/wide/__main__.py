"""python -m benchmarks.wide CORPUS...: every job and lookup, through every interface, at each size, beside a script.

A CORPUS is as for `python -m benchmarks`, or one of the awkward ones: copies, form, giant, templated.
Growth and ratio are those of the first interface. A script's time with * was scaled up from a sample.
"""

import argparse
import json
import tempfile
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from benchmarks.harness import Corpus, in_fresh_process, timed, watching_children
from benchmarks.service import serving
from benchmarks.wide.cases import CASES, LEARNT, LOOKUPS, MODEL, Case, queries_among
from benchmarks.wide.inputs import AWKWARD
from benchmarks.wide.interfaces import Command, Http, Python
from nearkin import Client, NearkinError

Interface = Http | Python | Command
REFUSALS = AssertionError, RuntimeError, NearkinError


def seconds_through(interface: Interface, case: Case, path: Path) -> float:
    if case.kind == "store":
        return timed(partial(interface.store, path))
    if case.kind not in LOOKUPS:
        return timed(partial(interface.job, case, path))
    with path.open("rb") as file:
        queries = queries_among([json.loads(line)["text"] for line in islice(file, 1000)])
    queries = queries[:2] if isinstance(interface, Command) else queries
    interface.look_up(case.kind, queries[0])  # waits for the index
    return timed(lambda: [interface.look_up(case.kind, query) for query in queries]) / len(queries)


def prepare(interfaces: list[Interface], cases: dict[str, Case], spelling: str, size: int, folder: Path) -> int:
    """Writes the files, and makes the model and the collection that some cases need. Gives the number of documents."""
    write = partial(in_fresh_process, "wide.inputs.write_file", spelling)
    for format in {"ndjson", *(case.sent for case in cases.values())}:
        size = write(size, folder / f"documents.{format}")
    if "predict" in cases:
        write(min(size, LEARNT), folder / "learnt.ndjson")
        for interface in interfaces:
            training = {"target": "number", "model": MODEL, "overwrite": True}
            with suppress(*REFUSALS):  # `predict` will say so
                interface.job(Case("train", training), folder / "learnt.ndjson")
    if cases.keys() & LOOKUPS:
        interfaces[0].store(folder / "documents.ndjson")
    return size


def shown(seconds: float) -> str:
    return f"{seconds:,.0f}" if seconds >= 100 else f"{seconds:.3g}" if seconds >= 1 else f"{seconds:.2g}"


def measure(interfaces: list[Interface], spelling: str, arguments: argparse.Namespace, folder: Path) -> None:
    name, earlier = spelling if spelling in AWKWARD else Corpus.parse(spelling).name, {}
    for wanted in arguments.sizes:
        cases = {title: CASES[title] for title in arguments.cases}
        size = prepare(interfaces, cases, spelling, wanted, folder)
        scripts = in_fresh_process("wide.scripts.time_scripts", folder / "documents.ndjson", list(cases))
        for title, case in cases.items():
            if case.parameters.get("k", 0) > size:
                case = case._replace(parameters={"k": size})
            try:
                with watching_children() as peak:
                    times = [seconds_through(each, case, folder / f"documents.{case.sent}") for each in interfaces]
            except REFUSALS as refusal:
                print(f"| {name} | {size:,} | {title} | refused: {refusal} |", flush=True)
                continue
            (fewer, sooner), (peer, is_scaled) = earlier.get(title, (0, 0)), scripts[title]
            earlier[title] = size, times[0]
            growth = f"{times[0] / sooner:.1f}x for {size / fewer:,.0f}x" if fewer else ""
            cells = [name, f"{size:,}", title, *map(shown, times), growth, f"{max(peak):,.0f} MB"]
            print(f"| {' | '.join(cells)} | {shown(peer)}{'*' * is_scaled} | {peer / times[0]:.1f}x |", flush=True)
        if size < wanted:
            break


def main() -> None:
    ways = ["http", "client", "command"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--sizes", nargs="+", type=int, default=[10, 10_000, 100_000, 1_000_000])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--interfaces", nargs="+", choices=ways, default=ways)
    arguments = parser.parse_args()

    seconds = [f"{way}, s" for way in arguments.interfaces]
    titles = ["corpus", "documents", "case", *seconds, "growth", "peak", "script, s", "ratio"]
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    with serving() as api, Client(str(api.base_url)) as client, tempfile.TemporaryDirectory() as folder:
        every = {"http": Http(api), "client": Python(client), "command": Command(str(api.base_url), Path(folder))}
        for spelling in arguments.corpora:
            measure([every[way] for way in arguments.interfaces], spelling, arguments, Path(folder))


if __name__ == "__main__":
    main()
