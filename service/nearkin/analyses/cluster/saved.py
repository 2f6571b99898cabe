"""Saves a clustering, and puts new documents into it.

The arrays describe the clusters as they were found. `about["clusters"]` says what they are called now, and in
`parts`, which of them each one is made of. So a merged cluster gets exactly the documents that its parts got.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.analyses.model import Model
from nearkin.engine.arrays import Array, Matrix, as_scipy
from nearkin.engine.clusters.features import Features
from nearkin.engine.clusters.grouping import Clustering
from nearkin.engine.clusters.profiles import Profiles
from nearkin.engine.clusters.scoring import cosines_to_centroids
from nearkin.engine.clusters.sums import NO_CLUSTER, cluster_sums
from nearkin.engine.dense import as_sparse
from nearkin.engine.encoder import Encoder
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.schema.clusters import ClusterJob

KIND = "clusters"
TERMS = 10


def model_of(
    encoder: Encoder, job: ClusterJob, found: Clustering, features: Features, sums: Any, counts: Any, clusters: pa.Table
) -> Model:
    """`sums` is sparse, and has each cluster's summed vectors. For topics, `counts` has its summed features."""
    arrays = _arrays_of("sums", sums)
    if found.weights is None:
        profiles = Profiles.of_centroids(sums)
    else:
        profiles = Profiles.of(counts, found.weights)
        arrays |= {"features": features.of_term, "scales": features.scales}
    arrays |= _arrays_of("gains", profiles.gains) | {"weights": profiles.weights, "baselines": profiles.baselines}
    if encoder.components is not None:
        arrays["components"] = encoder.components

    described = clusters.select(["cluster", "label", "size", "terms"]).to_pylist()
    about = {
        "kind": KIND,
        **job.model_dump(include={"text_fields", "id_field", "algorithm", "word_forms", "function_words"}),
        "documents": len(found.labels),
        "clusters": [each | {"terms": each["terms"][:TERMS], "parts": [each["cluster"]]} for each in described],
    }
    return Model.of(about, encoder.vectorizer, arrays)


def predict(model: Model, corpus: Corpus, team: Team) -> dict[str, pa.Array]:
    """The columns `prediction`, `cluster`, `label` and `score`. All are null for a document with no known term."""
    arrays, clusters, k = model.arrays, model.about["clusters"], len(model.arrays["baselines"])
    vectors = as_sparse(Encoder(model.vectorizer, arrays.get("components")).transform(corpus, team.during(0, 0.4)))
    rows = as_scipy(vectors.matrix, vectors.width)
    if "features" in arrays:
        rows = Features(arrays["features"], arrays["scales"]).pool(rows)
    profiles = Profiles(_sparse(arrays, "gains", k), arrays["weights"], arrays["baselines"])

    places = np.empty(k, np.int32)
    for place, cluster in enumerate(clusters):
        places[cluster["parts"]] = place
    unknown = vectors.squares == 0
    found = np.where(unknown, NO_CLUSTER, places[profiles.place(rows, team.during(0.4, 1))])
    sums = _sparse(arrays, "sums", vectors.width)
    if len(clusters) < k:
        sums = cluster_sums(sums, places, len(clusters))
    taken = pa.array(found, mask=unknown)
    numbers = pa.array([cluster["cluster"] for cluster in clusters], pa.int32()).take(taken)
    labels = pa.array([cluster["label"] for cluster in clusters], pa.large_string()).take(taken)
    scores = pa.array(cosines_to_centroids(vectors, found, sums), mask=unknown)
    return {"prediction": numbers, "cluster": numbers, "label": labels, "score": scores}


def _arrays_of(name: str, sparse: Any) -> dict[str, Array]:
    return {f"{name}_offsets": sparse.indptr, f"{name}_terms": sparse.indices, f"{name}_values": sparse.data}


def _sparse(arrays: dict[str, Array], name: str, width: int) -> Any:
    return as_scipy(Matrix(*(arrays[f"{name}_{part}"] for part in Matrix._fields)), width)
