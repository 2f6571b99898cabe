"""The report of a vectorize job: a word cloud, and how the terms are distributed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.results import Results
from nearkin.engine.arrays import Array
from nearkin.reports import charts
from nearkin.reports.excerpts import excerpts
from nearkin.reports.page import render_page
from nearkin.reports.passages import evenly

CLOUD_SAMPLE = 5000
_CLOUD_WORDS, _COMMONEST = 90, 15
_EXAMPLES, _EXAMPLE_TERMS = 20, 8


def render(results: Results) -> str:
    rows, vocabulary, summary = results.table("rows"), results.table("vocabulary"), results.summary
    lengths = np.concatenate([np.diff(chunk.offsets.to_numpy()) for chunk in rows["terms"].chunks])
    frequencies = vocabulary["df"].to_numpy()
    commonest = vocabulary.take(np.argsort(-frequencies, kind="stable")[:_COMMONEST])
    shown = evenly(len(rows), _EXAMPLES)
    heaviest = [rows["terms"][row].values[:_EXAMPLE_TERMS].to_pylist() for row in shown.tolist()]
    figures = {
        "documents": summary["documents"],
        "terms": summary["terms"],
        "terms in one document only": int((frequencies == 1).sum()),
        "median terms in a row": float(np.median(lengths)),
        "without words": summary["empty"] or None,
    }
    return render_page(
        results,
        "vectorize.html",
        f"The terms of {len(rows):,} document{'s' * (len(rows) != 1)}",
        figures,
        cloud=charts.word_cloud(_telling_terms(rows, vocabulary)),
        cloud_sample=min(len(rows), CLOUD_SAMPLE),
        commonest=charts.bars(commonest["term"].to_pylist(), commonest["df"].to_numpy(), "documents"),
        spread=charts.bars(*_spread(frequencies), "terms"),
        lengths=charts.histogram(lengths, "terms in a row", bins=_whole_bins(int(lengths.max()))),
        examples=zip(excerpts(results, rows["document"].take(shown).to_numpy()), heaviest, strict=True),
    )


def _telling_terms(rows: pa.Table, vocabulary: pa.Table) -> dict[str, float]:
    """By their summed weights alone, words such as "the" would fill the cloud. Rarity counts once more."""
    sampled = np.zeros(len(rows), np.bool_)
    sampled[evenly(len(rows), CLOUD_SAMPLE)] = True
    maps = rows["terms"].filter(sampled).combine_chunks()
    totals = pa.table({"term": maps.keys, "weight": maps.items}).group_by("term", use_threads=False)
    sums = totals.aggregate([("weight", "sum")])
    frequencies = vocabulary["df"].take(pc.index_in(sums["term"], vocabulary["term"].combine_chunks())).to_numpy()
    weights = sums["weight_sum"].to_numpy() * np.log((1 + len(rows)) / frequencies) ** 2
    best = np.argsort(-weights, kind="stable")[:_CLOUD_WORDS]
    # The heaviest terms weigh much alike, and would all get one size.
    sizes = (weights[best] - 0.95 * weights[best].min()) ** 2
    return dict(zip(sums["term"].take(best).to_pylist(), sizes.tolist(), strict=True))


def _spread(frequencies: Array) -> tuple[list[str], Array]:
    """How many terms are in 1 document, in 2 to 3, in 4 to 7, and so on."""
    counts = np.bincount(np.log2(frequencies).astype(np.int64))
    return [
        "in 1 document",
        *(f"in {2**power:,} to {2 ** (power + 1) - 1:,}" for power in range(1, len(counts))),
    ], counts


def _whole_bins(highest: int) -> Array:
    width = highest // 40 + 1
    return np.arange(0, highest + width + 1, width)
