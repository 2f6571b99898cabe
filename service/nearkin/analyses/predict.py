"""What a saved model predicts for each document."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Context, Outcome
from nearkin.analyses.cluster import saved as saved_clustering
from nearkin.analyses.model import TOKENIZER_VERSION, Model
from nearkin.engine.arrays import Array
from nearkin.engine.learning.features import features_of
from nearkin.engine.learning.fitting import WITH_PROBABILITIES, score_blocks, softmax
from nearkin.engine.learning.linear import Linear
from nearkin.formats.json_text import TEXT, json_column
from nearkin.schema.errors import Code, Problem
from nearkin.schema.models import PredictJob
from nearkin.settings import limits


def predict(context: Context, job: PredictJob) -> Outcome:
    model = context.model
    assert model
    if model.about["made_by"]["tokenizer"] != TOKENIZER_VERSION:
        context.warnings.append(
            "The model is from another release, which cut some texts into other terms. Make it anew."
        )
    summary = {"kind": model.about["kind"], "terms": model.about["terms"]}
    if model.about["kind"] == "clusters":
        columns = saved_clustering.predict(model, context.own.read_texts(), context.team)
        return Outcome(context.row_table(**columns), summary=summary | {"empty": columns["prediction"].null_count})

    labels = model.about["classes"]
    has_probabilities = model.about["algorithm"] in WITH_PROBABILITIES
    listed = min(job.top_classes, len(labels)) if has_probabilities else 0
    _check_size(len(context.own.documents), listed)
    features = features_of(context.own.read_texts(), model.vectorizer, context.team.stage(0, 0.7))
    blocks = score_blocks(_linear(model), features, context.team.stage(0.7, 1))
    if labels is None:
        columns = {"prediction": np.concatenate([scores[:, 0] for scores in blocks])}
    elif has_probabilities:
        columns = _with_probabilities(blocks, labels, listed)
    else:
        columns = {"prediction": json_column(labels).take(np.concatenate([scores.argmax(axis=1) for scores in blocks]))}

    if empty := int((np.diff(features.offsets) == 0).sum()):
        context.warnings.append(
            f"{empty:,} of the documents have no term that the model knows, and get its best guess."
        )
    return Outcome(context.row_table(**columns), summary=summary | {"empty": empty})


def _linear(model: Model) -> Linear:
    return Linear(model.arrays["weights"], model.arrays["intercepts"])


def _with_probabilities(blocks: Iterable[Array], labels: list[Any], listed: int) -> dict[str, pa.Array]:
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
    whole = pa.concat_tables(tables)
    return dict(zip(whole.column_names, whole.columns, strict=True))


def _check_size(documents: int, listed: int) -> None:
    if listed and documents * listed > (limit := limits().max_result_cells):
        raise Problem(
            Code.RESULT_TOO_LARGE,
            f"`top_classes`: {listed:,} probabilities for each of {documents:,} documents pass the limit of "
            f"{limit:,} (NEARKIN_MAX_RESULT_CELLS). Lower it to {limit // documents:,}.",
        )
