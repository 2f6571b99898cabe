"""`nearkin models`."""

from typing import Annotated

import typer

from nearkin.cli.arguments import Url, connected, json_option
from nearkin.cli.terminal import show_record, show_rows

app = typer.Typer(help="List and manage saved models, here or at --url.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command("list")
def list_models(url: Url = None) -> None:
    """List the models."""
    from nearkin.library.model_files import described, saved_names

    models = connected(url).models() if url else list(map(described, saved_names()))
    show_rows(models, ["name", "kind", "target", "terms", "created_at"])


@app.command()
def show(name: Name, url: Url = None) -> None:
    """Show what a model predicts, and how it was made."""
    from nearkin.library.model_files import described

    show_record(connected(url).model(name).info() if url else described(name))


@app.command()
def update(
    name: Name,
    merge: Annotated[str | None, typer.Option(metavar="JSON", help="Groups of clusters, as in [[0, 3]].")] = None,
    rename: Annotated[str | None, typer.Option(metavar="JSON", help='New labels, as in {"0": "billing"}.')] = None,
    url: Url = None,
) -> None:
    """Merge or rename the clusters of a clustering."""
    from nearkin.schema.clusters import ClusteringChange

    changes = {"merge": json_option("merge", merge or "[]"), "rename": json_option("rename", rename or "{}")}
    change = ClusteringChange.parse(changes)
    if url:
        show_record(connected(url).model(name).update(**changes))
        return

    from nearkin.library.catalog import FileCatalog
    from nearkin.usecases.models import change_clustering

    show_record(change_clustering(FileCatalog(), name, change))


@app.command()
def delete(name: Name, url: Url = None) -> None:
    """Remove a model."""
    from nearkin.library.model_files import model_path, read_model

    if url:
        connected(url).model(name).delete()
    else:
        read_model(name)  # a path that holds something else must stay
        model_path(name).unlink()
