"""What a saved model predicts for each document."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Context, Outcome
from nearkin.analyses.cluster import saved as saved_clustering
from nearkin.analyses.model import TOKENIZER_VERSION, Model
from nearkin.analyses.sides import Loaded
from nearkin.documents.partitions import ResultPartition
from nearkin.engine.arrays import Array
from nearkin.engine.learning.features import features_of
from nearkin.engine.learning.fitting import WITH_PROBABILITIES, score_blocks, softmax
from nearkin.engine.learning.linear import Linear
from nearkin.engine.stages import Broadcast, loaded, task
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.formats.json_text import TEXT, json_column
from nearkin.schema.errors import Code, Problem
from nearkin.schema.models import PredictJob
from nearkin.settings import limits


def predict(context: Context, job: PredictJob) -> Outcome:
    assert context.model
    shared = Broadcast(loaded, context.model)
    model, warnings = shared.get(), context.warnings
    if model.about["made_by"]["tokenizer"] != TOKENIZER_VERSION:
        warnings.append("The model is from another release, which cut some texts into other terms. Make it anew.")
    is_clustering, listed = model.about["kind"] == saved_clustering.KIND, 0
    if not is_clustering and model.about["algorithm"] in WITH_PROBABILITIES:
        listed = min(job.top_classes, len(model.about["classes"]))
    _check_size(len(context.own), listed)

    rows, unknown = zip(*context.own.map(partial(_rows, shared, listed), context.stages), strict=True)
    if (empty := sum(unknown)) and not is_clustering:
        warnings.append(f"{empty:,} of the documents have no term that the model knows, and get its best guess.")
    return Outcome(rows, summary={"kind": model.about["kind"], "terms": model.about["terms"], "empty": empty})


@task
def _rows(shared: Broadcast[Model], listed: int, partition: Loaded, team: Team) -> tuple[ResultPartition, int]:
    model = shared.get()
    texts, is_clustering = partition.read_texts(), model.about["kind"] == saved_clustering.KIND
    table, unknown = _clusters(model, texts, team) if is_clustering else _predictions(model, texts, listed, team)
    return partition.keys().result(**dict(zip(table.column_names, table.columns, strict=True))), unknown


def _clusters(model: Model, texts: Corpus, team: Team) -> tuple[pa.Table, int]:
    table = pa.table(saved_clustering.predict(model, texts, team))
    return table, table["prediction"].null_count


def _predictions(model: Model, texts: Corpus, listed: int, team: Team) -> tuple[pa.Table, int]:
    """Also counts the texts that have no known term."""
    labels, features = model.about["classes"], features_of(texts, model.vectorizer, team.during(0, 0.7))
    blocks = score_blocks(_linear(model), features, team.during(0.7, 1))
    if labels is None:
        table = pa.table({"prediction": np.concatenate([scores[:, 0] for scores in blocks])})
    elif model.about["algorithm"] in WITH_PROBABILITIES:
        table = _with_probabilities(blocks, labels, listed)
    else:
        winners = np.concatenate([scores.argmax(axis=1) for scores in blocks])
        table = pa.table({"prediction": json_column(labels).take(winners)})
    return table, int((np.diff(features.offsets) == 0).sum())


def _linear(model: Model) -> Linear:
    return Linear(model.arrays["weights"], model.arrays["intercepts"])


def _with_probabilities(blocks: Iterable[Array], labels: list[Any], listed: int) -> pa.Table:
    classes = json_column(labels)
    names = pa.array([label if isinstance(label, str) else msgspec.json.encode(label) for label in labels], TEXT)
    tables = []
    for scores in blocks:
        order = np.argsort(-scores, axis=1, kind="stable")[:, : max(listed, 1)]
        shares = np.take_along_axis(softmax(scores), order, axis=1).round(9)
        columns = {"prediction": classes.take(order[:, 0].copy()), "probability": shares[:, 0].copy()}
        if listed:
            offsets = np.arange(len(scores) + 1, dtype=np.int32) * listed
            keys = pa.DictionaryArray.from_arrays(order.ravel().astype(np.int32), names)
            columns["probabilities"] = pa.MapArray.from_arrays(offsets, keys, shares.ravel())
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)


def _check_size(documents: int, listed: int) -> None:
    if listed and documents * listed > (limit := limits().max_result_cells):
        raise Problem(
            Code.RESULT_TOO_LARGE,
            f"`top_classes`: {listed:,} probabilities for each of {documents:,} documents pass the limit of "
            f"{limit:,} (NEARKIN_MAX_RESULT_CELLS). Lower it to {limit // documents:,}.",
        )
