"""`--demo`: runs the bundled sample through the HTTP API, and prints what it found."""

import json
import sys
from collections.abc import Iterator
from importlib.resources import files
from textwrap import shorten
from typing import Any

from nearkin.client.client import Client
from nearkin.client.jobs import Job
from nearkin.interface.errors import NearkinError

SAMPLE = files("nearkin.local") / "sample_tickets.ndjson"
TICKETS = [json.loads(line) for line in SAMPLE.read_bytes().splitlines()]
TEXTS = {ticket["id"]: ticket["text"] for ticket in TICKETS}
TOPICS = 5
DUPLICATE_THRESHOLD = 0.8
NEIGHBOURS_SHOWN_FOR = ("T-101", "T-102")


def show_demo(url: str, key: str | None) -> None:
    try:
        with Client(url, key) as client:
            sections = [
                [f"A sample of {len(TICKETS)} invented support tickets, sent through the API:"],
                list(_neighbours(client)),
                list(_duplicates(client)),
                list(_clusters(client)),
                list(_next_step(url, has_key=key is not None)),
            ]
    except NearkinError as error:
        print(f"The demo failed. {error.detail}", file=sys.stderr, flush=True)
    else:
        print("\n" + "\n\n".join("\n".join(lines) for lines in sections) + "\n", flush=True)


def _neighbours(client: Client) -> Iterator[str]:
    yield "Nearest neighbours"
    for row in _run(client, "neighbors", k=3):
        if row["id"] in NEIGHBOURS_SHOWN_FOR:
            yield f"  {_ticket(row['id'])}"
            for neighbour in row["neighbors"]:
                yield f"    {neighbour['score']:.2f}  {_ticket(neighbour['id'])}"


def _duplicates(client: Client) -> Iterator[str]:
    yield f"Duplicates, at a score of {DUPLICATE_THRESHOLD} or more"
    for row in _run(client, "duplicates", threshold=DUPLICATE_THRESHOLD):
        if row["duplicate_of"] is not None:
            yield f"  {_ticket(row['duplicate_of'])}"
            copy = f"{row['id']}  (the same text)" if row["identical"] else _ticket(row["id"])
            yield f"    {row['score']:.2f}  {copy}"


def _clusters(client: Client) -> Iterator[str]:
    yield "Clusters"
    for row in _run(client, "cluster", k=TOPICS).table("clusters"):
        yield f"  {row['size']:2} tickets: {row['label']}"


def _next_step(url: str, *, has_key: bool) -> Iterator[str]:
    job = {"type": "neighbors", "k": 1, "documents": ["red fox", "quick red fox", "blue hen"]}
    authorization = ' -H "Authorization: Bearer $KEY"' if has_key else ""
    yield "Try a job of your own" + (", with one of your API keys in $KEY:" if has_key else ":")
    yield f"  curl {url}/v1/jobs{authorization} -H 'Content-Type: application/json' -H 'Prefer: wait=10' \\"
    yield f"    -d '{json.dumps(job)}'"
    yield "Then read its rows, with the id from the answer:"
    yield f"  curl {url}/v1/jobs/ID/results{authorization}"


def _ticket(ticket_id: str) -> str:
    return f"{ticket_id}  {shorten(TEXTS[ticket_id], 80, placeholder='...')}"


def _run(client: Client, job_type: str, **parameters: Any) -> Job:
    return client.run(job_type, TICKETS, vectorizer={"stop_words": "english"}, **parameters)
