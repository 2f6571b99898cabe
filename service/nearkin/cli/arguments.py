"""Options that several commands share."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nearkin.errors import CannotRun

if TYPE_CHECKING:
    from nearkin.client.client import Client

Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", envvar="NEARKIN_URL", help="The service. Its key comes from NEARKIN_API_KEY."),
]
File = Annotated[
    str | None, typer.Argument(metavar="FILE", help="A file, a folder of text files, or - for standard input.")
]
Outputs = Annotated[
    list[Path] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="OUT",
        help="Writes .csv, .xlsx, .ndjson, .parquet, .arrow or .npz, or the report as .html. May be repeated.",
    ),
]
OutputFormat = Annotated[
    Literal["ndjson", "csv", "parquet", "arrow"] | None,
    typer.Option("--format", help="Prints the whole table in this format."),
]
TableName = Annotated[
    str | None,
    typer.Option("--table", metavar="NAME", help="The table to give, such as kept, pairs, clusters or vocabulary."),
]
Fields = Annotated[str | None, typer.Option(metavar="A,B", help="The documents' own fields to add, or '*' for all.")]
Where = Annotated[
    str | None, typer.Option(metavar="JSON", help='Gives only the rows that pass a filter, as in {"cluster": 3}.')
]
Breakdown = Annotated[str | None, typer.Option(metavar="FIELD", help="Breaks a clustering's report down by a field.")]
IdField = Annotated[
    str | None, typer.Option(metavar="FIELD", help="By default `id`, in any letter case. false numbers the rows.")
]
TextFields = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="By default `text`, or else the columns of free text and names. '*' is all."),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook. By default the first.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="Of a text file that is not UTF-8.")]
InputFormat = Annotated[
    Literal["csv", "tsv", "json", "ndjson", "txt"] | None,
    typer.Option(help="For standard input, or a file whose extension does not tell."),
]
Filter = Annotated[str | None, typer.Option(metavar="JSON", help="Takes only the documents that pass.")]


def connected(url: str | None) -> "Client":
    from nearkin.client.client import Client

    return Client(url)


def where_option(text: str | None) -> Any:
    """Checks the filter before the work, so that none is wasted."""
    from nearkin.schema.filters import parse_filter

    try:
        parse_filter(filter := json_option("where", "{}" if text is None else text))
    except ValueError as error:
        raise CannotRun(f"--where: {str(error).rstrip('.')}.") from None
    return filter or None


def json_option(name: str, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CannotRun(f"--{name} should be JSON ({error}).") from None
