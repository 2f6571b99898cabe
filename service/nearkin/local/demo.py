"""`--demo`: runs the bundled sample through the HTTP API, and prints what it found."""

import json
import sys
from collections.abc import Iterator
from importlib.resources import files
from textwrap import shorten
from typing import Any

import httpx

SAMPLE = files("nearkin.local") / "sample_tickets.ndjson"
TOPICS = 5
DUPLICATE_THRESHOLD = 0.8
NEIGHBOURS_SHOWN_FOR = ("T-101", "T-102")

Row = dict[str, Any]
TextById = dict[str, str]


class DemoFailed(Exception):
    pass


def show_demo(url: str, key: str | None) -> None:
    tickets = [json.loads(line) for line in SAMPLE.read_bytes().splitlines()]
    texts = {ticket["id"]: ticket["text"] for ticket in tickets}
    headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
    try:
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
            sections = [
                [f"A sample of {len(tickets)} invented support tickets, sent through the API:"],
                list(_neighbours(client, texts)),
                list(_duplicates(client, texts)),
                list(_clusters(client, texts)),
                list(_next_step(url, has_key=key is not None)),
            ]
    except httpx.HTTPError as error:
        # Only its kind: the message about a malformed header would quote the key.
        print(f"The demo could not reach the API ({type(error).__name__}).", file=sys.stderr, flush=True)
    except DemoFailed as error:
        print(f"The demo failed. {error}", file=sys.stderr, flush=True)
    else:
        print("\n" + "\n\n".join("\n".join(lines) for lines in sections) + "\n", flush=True)


def _neighbours(client: httpx.Client, texts: TextById) -> Iterator[str]:
    yield "Nearest neighbours"
    for row in _run(client, {"type": "neighbors", "k": 3}):
        if row["id"] in NEIGHBOURS_SHOWN_FOR:
            yield f"  {_ticket(row['id'], texts)}"
            for neighbour in row["neighbors"]:
                yield f"    {neighbour['score']:.2f}  {_ticket(neighbour['id'], texts)}"


def _duplicates(client: httpx.Client, texts: TextById) -> Iterator[str]:
    yield f"Duplicates, at a score of {DUPLICATE_THRESHOLD} or more"
    for row in _run(client, {"type": "duplicates", "threshold": DUPLICATE_THRESHOLD}):
        if row["duplicate_of"] is not None:
            yield f"  {_ticket(row['duplicate_of'], texts)}"
            copy = f"{row['id']}  (the same text)" if row["identical"] else _ticket(row["id"], texts)
            yield f"    {row['score']:.2f}  {copy}"


def _clusters(client: httpx.Client, texts: TextById) -> Iterator[str]:
    yield "Clusters"
    for row in _run(client, {"type": "cluster", "k": TOPICS}, table="clusters"):
        yield f"  {row['size']:2} tickets: {row['label']}"


def _next_step(url: str, *, has_key: bool) -> Iterator[str]:
    job = {"type": "neighbors", "k": 1, "documents": ["red fox", "quick red fox", "blue hen"]}
    authorization = ' -H "Authorization: Bearer $KEY"' if has_key else ""
    yield "Try a job of your own" + (", with one of your API keys in $KEY:" if has_key else ":")
    yield f"  curl {url}/v1/jobs{authorization} -H 'Content-Type: application/json' -H 'Prefer: wait=10' \\"
    yield f"    -d '{json.dumps(job)}'"
    yield "Then read its rows, with the id from the answer:"
    yield f"  curl {url}/v1/jobs/ID/results{authorization}"


def _ticket(ticket_id: str, texts: TextById) -> str:
    return f"{ticket_id}  {shorten(texts[ticket_id], 80, placeholder='...')}"


def _run(client: httpx.Client, parameters: Row, table: str | None = None) -> list[Row]:
    """Runs one job on the sample, and returns a table's rows."""
    job = _body(
        client.post(
            "/v1/jobs",
            params={**parameters, "vectorizer": json.dumps({"stop_words": "english"})},
            headers={"Content-Type": "application/x-ndjson"},
            content=SAMPLE.read_bytes(),
        )
    )
    location = f"/v1/jobs/{job['id']}"
    while job["status"] in ("queued", "running"):
        job = _body(client.get(location, headers={"Prefer": "wait=30"}))
    if job["error"]:
        raise DemoFailed(job["error"]["detail"])
    results = f"{location}/results/{table}" if table else f"{location}/results"
    rows: list[Row] = _body(client.get(results, params={"limit": 100}))["rows"]
    return rows


def _body(answer: httpx.Response) -> Row:
    body: Row = answer.json()
    if answer.is_error:
        raise DemoFailed(body["detail"])
    return body
