"""Puts new documents into a saved clustering."""

import numpy as np
import pyarrow as pa

from nearkin.analyses.model import Model
from nearkin.engine.lsa import as_scipy
from nearkin.engine.score import unit_vectors
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus


def predict(model: Model, corpus: Corpus, team: Team) -> dict[str, pa.Array]:
    """The columns `prediction`, `cluster`, `label` and `score`. All are null for a document with no known term."""
    centroids = model.arrays["centroids"]  # (terms, clusters)
    vectors = unit_vectors(model.lexicon.weigh(corpus, team), len(centroids), team)
    cosines, unknown = as_scipy(vectors.matrix, vectors.width) @ centroids, vectors.squares == 0
    numbers = pa.array(cosines.argmax(axis=1).astype(np.int32), mask=unknown)
    labels = pa.array([cluster["label"] for cluster in model.about["clusters"]], pa.large_string())
    scores = pa.array(np.minimum(cosines.max(axis=1), 1), mask=unknown)
    return {"prediction": numbers, "cluster": numbers, "label": labels.take(numbers), "score": scores}
