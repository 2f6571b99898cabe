"""Groups the documents by topic, and says what each group is about."""

from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Context, Outcome, lists
from nearkin.analyses.cluster.saved import model_of
from nearkin.analyses.encoding import ENCODING_SHARE, encode, term_summary
from nearkin.engine.arrays import Array, as_scipy, offsets_of
from nearkin.engine.clusters import naming
from nearkin.engine.clusters.choosing import LADDER
from nearkin.engine.clusters.features import Features, cluster_sums
from nearkin.engine.clusters.grouping import (
    NO_CLUSTER,
    Clustering,
    choose_k,
    cosines_to_centroids,
    find_clusters,
    find_kmeans_clusters,
    members_of,
)
from nearkin.engine.clusters.language import detect_language, emphasis_of, stem_numbers
from nearkin.engine.dense import as_sparse
from nearkin.engine.score import Vectors
from nearkin.engine.text.function_words import function_words
from nearkin.schema.clusters import ClusterJob
from nearkin.schema.errors import Code, Problem
from nearkin.schema.vectorizer import STEMMED_LANGUAGES, STOP_WORD_LANGUAGES

WARM_UP = [{"function_words": "en"}, {"k": 2, "algorithm": "kmeans"}]
EXAMPLES = 3
SECOND_OPINION_SIZES = range(16, 5001)
TEMPLATED_COHESION, CLEARLY_CLOSER = 0.25, 0.05
TEXTS = pa.list_(pa.large_string())


def cluster(context: Context, job: ClusterJob) -> Outcome:
    job.check_vectorizer()
    texts = context.own.take(np.arange(len(context.own))).read_texts()
    encoding = encode(context, job.vectorizer)
    vectors, term_vectors = as_sparse(encoding.join.vectors.whole.get()), as_sparse(encoding.term_vectors.whole.get())
    if not vectors.squares.any():
        detail = f"Every term is in every document, and weighs 0 under `idf: {job.vectorizer.idf}`. Use `smooth`."
        raise Problem(Code.NO_TERMS, detail)
    may_switch = job.algorithm == "auto" and texts.size in SECOND_OPINION_SIZES
    language = job.vectorizer.language or detect_language(texts.texts.arrow())
    job, vectorizer, team = (
        _settled(job, language),
        encoding.encoder.vectorizer,
        context.stages.team.during(ENCODING_SHARE, 1),
    )
    emphasis = emphasis_of(vectorizer.terms, job.function_words)
    stems = None if job.word_forms == "none" else stem_numbers(vectorizer.terms, job.word_forms, team.during(0, 0.05))
    features = Features.of(vectorizer.idf, stems, emphasis)

    summary: dict[str, Any] = {}
    k, searched = job.k, 0.05
    if k == "auto":
        searched = 0.5
        k, candidates = choose_k(term_vectors, features, job.seed, team.during(0.05, searched))
        summary["k_candidates"] = [candidate._asdict() for candidate in candidates]
    if job.algorithm == "topics":
        found = find_clusters(vectors, k, job.seed, team.during(searched, 0.9), features)
    else:
        found = find_kmeans_clusters(vectors, k, job.seed, team.during(searched, 0.9))
    sums, scores = _fit(vectors, found)
    if may_switch and job.algorithm == "topics" and scores.mean() > TEMPLATED_COHESION:
        # In rows of a few words, a code that recurs by chance can outweigh the topic. Cosines are not misled by it.
        other = find_kmeans_clusters(vectors, k, job.seed, team.during(0.9, 0.9))
        if (other_fit := _fit(vectors, other))[1].mean() > scores.mean() + CLEARLY_CLOSER:
            found, (sums, scores), job = other, other_fit, job.model_copy(update={"algorithm": "kmeans"})
    context.warnings.extend(_warnings(job, found.k))
    team.report(0.9)
    ranked = [rows[np.argsort(-scores[rows], kind="stable")] for rows in members_of(found.labels, found.k)]
    sizes = np.array([len(rows) for rows in ranked])
    term_sums = sums
    if job.vectorizer.lsa is not None:
        term_sums = cluster_sums(as_scipy(term_vectors.matrix, len(vectorizer.terms)), found.labels, found.k)
    themes = naming.find_themes(term_sums, sizes, vectorizer.terms, features, emphasis)
    team.report(0.9)
    samples = naming.sample_texts(texts.texts.arrow(), len(texts.field_weights), ranked)
    weak = function_words(language if job.function_words == "none" else job.function_words)
    phrases = naming.rank_phrases(samples, themes, vectorizer, features, weak, team.during(0.9, 1))
    labels = naming.distinct_labels(phrases, themes)

    examples = [_examples(vectors, rows) for rows in ranked]
    clusters = pa.table(
        {
            "cluster": np.arange(found.k),
            "size": sizes,
            "label": pa.array(labels, pa.large_string()),
            "terms": pa.array([theme.terms for theme in themes], TEXTS),
            "examples": lists(
                offsets_of(np.array(list(map(len, examples)))),
                context.own.keys.get().ids.take(np.concatenate(examples)),
            ),
            "cohesion": [round(float(scores[rows].mean()), 6) for rows in ranked],
            "phrases": pa.array(list(map(naming.other_phrases, phrases, labels)), TEXTS),
            "term_weights": [theme.strengths[: naming.TERMS].round(4).tolist() for theme in themes],
        }
    )
    outside = found.labels == NO_CLUSTER
    numbers = pa.array(found.labels, mask=outside)
    label_column = clusters["label"].chunk(0).take(numbers)
    rows = context.own.keys.get().row_table(cluster=numbers, label=label_column, score=pa.array(scores, mask=outside))
    summary = {
        **term_summary(encoding.blanks, encoding.frequencies),
        "clusters": found.k,
        "cohesion": round(float(scores[~outside].mean()), 6),
        **summary,
    }
    model = model_of(encoding, job, found, features, sums, clusters) if job.model else None
    return Outcome(rows, {"clusters": clusters}, summary, job, model)


def _fit(vectors: Vectors, found: Clustering) -> tuple[Any, Array]:
    """The clusters' vector sums, and each row's cosine with its own."""
    sums = cluster_sums(as_scipy(vectors.matrix, vectors.width), found.labels, found.k)
    return sums, cosines_to_centroids(vectors, found.labels, sums)


def _settled(job: ClusterJob, language: str | None) -> ClusterJob:
    """With a choice in place of each "auto", except that of `k`."""
    options = job.vectorizer
    if options.preset == "sklearn":
        language = None
    chosen = {
        "algorithm": "topics" if options.lsa is None else "kmeans",
        "word_forms": language if language in STEMMED_LANGUAGES and job.has_plain_words() else "none",
        "function_words": language if language in STOP_WORD_LANGUAGES and options.analyzer == "word" else "none",
    }
    return job.model_copy(update={name: value for name, value in chosen.items() if getattr(job, name) == "auto"})


def _warnings(job: ClusterJob, k: int) -> list[str]:
    if job.k != "auto":
        return [f"`k`: Only {k} of the documents are distinct, so there are that many clusters."] * (k < job.k)
    if k == 1:
        return ["`k`: The documents' words show no groups, so there is one cluster. Give a number to split them."]
    return [f"`k`: `auto` tries up to {k} clusters, and more may fit better. Give a number."] * (k == LADDER[-1])


def _examples(vectors: Vectors, ranked: Array) -> Array:
    """The most typical rows, without a second copy of one."""
    matrix, firsts = vectors.matrix, dict[bytes, int]()
    for row in ranked[:1000].tolist():
        own = slice(matrix.offsets[row], matrix.offsets[row + 1])
        firsts.setdefault(matrix.terms[own].tobytes() + matrix.values[own].tobytes(), row)
        if len(firsts) == EXAMPLES:
            break
    return np.array(list(firsts.values()))
