"""`nearkin collections`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from nearkin.cli import arguments as shared
from nearkin.cli.arguments import Url, connected, json_option
from nearkin.cli.terminal import show_record, show_rows

app = typer.Typer(help="Fill, search and manage a service's collections.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME")]
K = Annotated[int, typer.Option("--k", metavar="N", help="How many results, at most.")]
Explain = Annotated[bool, typer.Option("--explain", help="Adds each term's share of the score.")]


@app.command("list")
def list_collections(url: Url = None) -> None:
    """List the collections."""
    show_rows(connected(url).collections(), ["name", "documents", "text_fields", "updated_at"])


@app.command()
def show(name: Name, url: Url = None) -> None:
    """Show a collection's settings and size."""
    show_record(connected(url).collection(name).info())


@app.command()
def configure(
    name: Name,
    vectorizer: Annotated[str | None, typer.Option(metavar="JSON")] = None,
    text_fields: shared.TextFields = None,
    id_field: shared.IdField = None,
    public_fields: Annotated[
        str | None, typer.Option(metavar="A,B", help="The fields that a site key may see, or '' for none.")
    ] = None,
    url: Url = None,
) -> None:
    """Create a collection, or change its settings."""
    collection = connected(url).collection(name)
    collection.configure(
        vectorizer=json_option("vectorizer", vectorizer),
        text_fields=text_fields,
        id_field=id_field,
        public_fields=public_fields,
    )
    show_record(collection.info())


@app.command()
def add(
    name: Name,
    file: shared.File = None,
    replace_all: Annotated[bool, typer.Option("--replace-all", help="Swaps the whole content at once.")] = False,
    text_fields: shared.TextFields = None,
    id_field: shared.IdField = None,
    input_format: shared.InputFormat = None,
    sheet: shared.Sheet = None,
    encoding: shared.Encoding = None,
    url: Url = None,
) -> None:
    """Add documents, or replace those with the same id."""
    from nearkin.cli.inputs import with_input

    collection = connected(url).collection(name)
    options: Any = {"text_fields": text_fields, "id_field": id_field, "sheet": sheet, "encoding": encoding}
    written = with_input(file, input_format, lambda body: collection.add(body, replace_all=replace_all, **options))
    show_rows([written], ["added", "replaced", "documents"])


@app.command()
def export(
    name: Name,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="Writes .csv, .xlsx, .ndjson, .parquet or .arrow."),
    ] = None,
    fields: Annotated[str | None, typer.Option(metavar="A,B", help="Only these fields.")] = None,
    url: Url = None,
) -> None:
    """Give all the documents."""
    from nearkin.cli.outputs import print_whole
    from nearkin.interface.saving import require_writable

    documents = connected(url).collection(name).documents(fields=fields)
    if output is None:
        print_whole(documents, "ndjson")
    else:
        require_writable(output)
        documents.save(output)


@app.command()
def similar(
    name: Name,
    text: Annotated[str | None, typer.Argument(metavar="TEXT")] = None,
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="A document, in place of TEXT.")] = None,
    k: K = 10,
    min_score: Annotated[float, typer.Option(metavar="X")] = 0,
    filter: shared.Filter = None,
    fields: shared.Fields = None,
    explain: Explain = False,
    url: Url = None,
) -> None:
    """Find the documents most like a text, or like one of them."""
    options = _lookup_options(k, filter, fields, explain)
    show_rows(connected(url).collection(name).similar(text, id=id, min_score=min_score, **options))


@app.command()
def search(
    name: Name,
    query: Annotated[str, typer.Argument(metavar="WORDS")],
    k: K = 10,
    filter: shared.Filter = None,
    fields: shared.Fields = None,
    explain: Explain = False,
    url: Url = None,
) -> None:
    """Search by keywords."""
    show_rows(connected(url).collection(name).search(query, **_lookup_options(k, filter, fields, explain)))


@app.command()
def check(
    name: Name,
    file: shared.File = None,
    threshold: Annotated[float | None, typer.Option(metavar="X", help="The cosine that makes a duplicate.")] = None,
    within: Annotated[str | None, typer.Option(metavar="A,B", help="Fields that must be equal.")] = None,
    add: Annotated[bool, typer.Option("--add", help="Stores the documents that are no duplicates.")] = False,
    verify: Annotated[bool | None, typer.Option(help="Keeps close documents that differ in a fact.")] = None,
    k: Annotated[int | None, typer.Option("--k", metavar="N", help="Adds the closest documents.")] = None,
    matcher: Annotated[str | None, typer.Option(metavar="NAME", help="Decides by one that a match saved.")] = None,
    min_probability: Annotated[float | None, typer.Option(metavar="X", help="What a matcher must reach.")] = None,
    text_fields: shared.TextFields = None,
    id_field: shared.IdField = None,
    input_format: shared.InputFormat = None,
    sheet: shared.Sheet = None,
    encoding: shared.Encoding = None,
    url: Url = None,
) -> None:
    """Say which documents the collection has already."""
    from nearkin.cli.inputs import with_input

    collection = connected(url).collection(name)
    options: Any = {"threshold": threshold, "within": within, "add": add, "verify": verify, "k": k}
    options |= {"matcher": matcher, "min_probability": min_probability}
    options |= {"text_fields": text_fields, "id_field": id_field, "sheet": sheet, "encoding": encoding}
    show_rows(with_input(file, input_format, lambda body: collection.check(body, **options)))


@app.command()
def remove(
    name: Name,
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...")] = None,
    filter: Annotated[str | None, typer.Option(metavar="JSON", help="Removes the documents that pass.")] = None,
    url: Url = None,
) -> None:
    """Remove documents."""
    show_rows([{"deleted": connected(url).collection(name).remove(ids or None, filter=json_option("filter", filter))}])


@app.command()
def delete(name: Name, url: Url = None) -> None:
    """Remove a whole collection."""
    connected(url).collection(name).delete()


def _lookup_options(k: int, filter: str | None, fields: str | None, explain: bool) -> Any:
    """People want to see what was found, and not only its id."""
    shown = fields or ("*" if sys.stdout.isatty() else None)
    return {"k": k, "filter": json_option("filter", filter), "fields": shown, "explain": explain}
