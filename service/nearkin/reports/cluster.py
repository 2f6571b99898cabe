"""The report on a clustering. It draws on samples of a bounded size, however many documents there are."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from markupsafe import Markup

from nearkin.documents.results import Results
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.clusters.scoring import members_of
from nearkin.engine.clusters.sums import NO_CLUSTER
from nearkin.formats.json_text import TEXT
from nearkin.reports import charts
from nearkin.reports.cluster_breakdown import break_down
from nearkin.reports.cluster_map import lay_out
from nearkin.reports.excerpts import Excerpt, excerpts_of, shortened
from nearkin.reports.page import render_page
from nearkin.schema.documents import TextField
from nearkin.schema.jobs import MAIN_TABLE

CARDS, CHARTED = 200, 100
"""How many of the largest clusters get a card, and a place in the charts."""
POINTS, POINTS_OF_CLUSTER, CAPTIONS = 3000, 500, 30
BREAKDOWN_SAMPLE = 30_000


def render(results: Results, breakdown_field: str | None = None) -> str:
    rows, table = results.table(MAIN_TABLE), results.table("clusters")
    labels = rows["cluster"].fill_null(NO_CLUSTER).to_numpy()
    clusters = table.drop_columns("examples").to_pylist()
    charted, random = clusters[:CHARTED], np.random.default_rng(0)

    clustered = np.flatnonzero(labels != NO_CLUSTER)
    counted = np.sort(random.permutation(clustered)[:BREAKDOWN_SAMPLE])
    members = members_of(labels, len(clusters))[:CHARTED]
    share = min(POINTS / sum(map(len, members)), POINTS_OF_CLUSTER / len(members[0]))
    mapped = np.concatenate([random.permutation(own)[: max(3, round(share * len(own)))] for own in members])
    example_ids = table["examples"].combine_chunks()[:CARDS]
    examples = _places(example_ids.flatten(), rows["id"].combine_chunks())

    # Fetched together, since a sample touches every stored batch.
    fetched = results.documents.fetch(rows["document"].to_numpy()[np.concatenate([mapped, examples, counted])]).table
    shown = len(mapped) + len(examples)
    texts = excerpts_of(Documents(fetched.slice(0, shown)), results.job.text_fields, 600)
    example_texts = iter(texts[len(mapped) :])
    for cluster, count in zip(clusters, pc.list_value_length(example_ids).to_pylist(), strict=False):
        color, weights = charts.color(cluster["cluster"]), zip(cluster["terms"], cluster["term_weights"], strict=True)
        cluster |= {"color": color, "cloud": charts.word_cloud(dict(weights), color)}
        cluster["examples"] = [next(example_texts) for _ in range(count)]

    skipped = [results.job.id_field or "id", *(field.name for field in TextField.parse_all(results.job.text_fields))]
    breakdown = break_down(Documents(fetched.slice(shown)), labels[counted], len(clusters), breakdown_field, skipped)
    names, scores = [cluster["label"] for cluster in charted], rows["score"].fill_null(0).to_numpy()
    figures = {
        "documents": len(rows),
        "clusters": len(clusters),
        "in the largest cluster": f"{clusters[0]['size'] / len(clustered):.0%}",
        "mean cohesion": results.summary.get("cohesion"),
        "without text": len(rows) - len(clustered) or None,
    }
    return render_page(
        results,
        "cluster.html",
        "What the documents are about",
        figures,
        cards=clusters[:CARDS],
        rest=clusters[CARDS:],
        clustered=len(clustered),
        charted=len(charted) if len(charted) < len(clusters) else None,
        sizes=charts.bars(names, [each["size"] for each in charted], "documents", [each["color"] for each in charted]),
        map=_map(charted, texts[: len(mapped)], labels[mapped], scores[mapped]),
        mapped=len(mapped),
        breakdown=breakdown,
        counted=len(counted),
        heat_map=breakdown
        and charts.heat_map(names, breakdown.values, breakdown.counts[:CHARTED], "cluster", breakdown.field),
        choice=_choice(results.summary.get("k_candidates", []), len(clusters)),
    )


def _places(ids: pa.Array, among: pa.Array) -> Array:
    wanted, among = (getattr(each, "storage", each).cast(TEXT) for each in (ids, among))
    found = np.flatnonzero(pc.is_in(among, wanted).to_numpy(zero_copy_only=False))
    places: Array = found[pc.index_in(wanted, among.take(found)).to_numpy()]
    return places


def _map(clusters: list[dict[str, Any]], texts: list[Excerpt], labels: Array, scores: Array) -> Markup:
    layout = lay_out([each.text for each in texts], labels, scores, np.array([each["size"] for each in clusters]))
    hover = {
        "cluster": [clusters[label]["label"] for label in labels],
        "id": [each.id for each in texts],
        "text": [shortened(each.text, 200) for each in texts],
    }
    captions = [
        (x, y, each["label"]) for (x, y), each in zip(layout.centres.tolist(), clusters[:CAPTIONS], strict=False)
    ]
    colors = [charts.color(label) for label in labels]
    return charts.scatter(layout.points[:, 0], layout.points[:, 1], hover, colors=colors, captions=captions)


def _choice(candidates: list[dict[str, float]], k: int) -> Markup | None:
    if len(candidates) < 3:
        return None
    ks, merits = ([candidate[name] for candidate in candidates[1:]] for name in ("k", "merit"))
    return charts.line(ks, merits, "clusters", "merit", k)
