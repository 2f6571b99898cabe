"""Groups the documents by topic, and says what each group is about."""

from typing import Any

import numpy as np

from nearkin.analyses.base import Context, Outcome
from nearkin.analyses.cluster.saved import model_of
from nearkin.analyses.cluster.tables import clusters_table, rows_table
from nearkin.analyses.encoding import ENCODING_SHARE, encode, term_summary
from nearkin.analyses.sides import Side
from nearkin.engine.arrays import Array
from nearkin.engine.clusters.choosing import LADDER
from nearkin.engine.clusters.distinct import Distinct, unchanged
from nearkin.engine.clusters.features import Features
from nearkin.engine.clusters.grouping import Clustering, Pooling, choose_k, find_clusters, find_kmeans_clusters
from nearkin.engine.clusters.language import detect_language, emphasis_of, sampled_texts, stem_numbers
from nearkin.engine.clusters.naming import Glossary
from nearkin.engine.clusters.scoring import score_members
from nearkin.engine.clusters.sums import NO_CLUSTER
from nearkin.engine.stages import Stages
from nearkin.engine.text.function_words import function_words
from nearkin.schema.clusters import ClusterJob
from nearkin.schema.errors import Code, Problem
from nearkin.schema.vectorizer import STEMMED_LANGUAGES, STOP_WORD_LANGUAGES

WARM_UP = [{"function_words": "en"}, {"k": 2, "algorithm": "kmeans"}]
SECOND_OPINION_SIZES = range(16, 5001)
TEMPLATED_COHESION, CLEARLY_CLOSER = 0.25, 0.05


def cluster(context: Context, job: ClusterJob) -> Outcome:
    job.check_vectorizer()
    encoding, stages = encode(context, job.vectorizer), context.stages.during(ENCODING_SHARE, 1)
    if not encoding.join.vectors.filled.any():
        detail = f"Every term is in every document, and weighs 0 under `idf: {job.vectorizer.idf}`. Use `smooth`."
        raise Problem(Code.NO_TERMS, detail)
    may_switch = job.algorithm == "auto" and len(context.own) in SECOND_OPINION_SIZES
    language = job.vectorizer.language or _language_of(context.own)
    job, vectorizer = _settled(job, language), encoding.encoder.vectorizer
    emphasis = emphasis_of(vectorizer.terms, job.function_words)
    stems = None if job.word_forms == "none" else stem_numbers(vectorizer.terms, job.word_forms, stages.during(0, 0.03))
    features = Features.of(vectorizer.idf, stems, emphasis)
    pooling, frequencies = Pooling.of(features, encoding.frequencies), encoding.join.frequencies
    distinct = by_terms = Distinct(encoding.join.vectors, stages.during(0.03, 0.05))
    if job.vectorizer.lsa is not None:
        by_terms = Distinct(encoding.term_vectors, stages.during(0.05, 0.05))

    summary: dict[str, Any] = {}
    k, searched = job.k, 0.05
    if k == "auto":
        searched = 0.45
        k, candidates = choose_k(by_terms, pooling, job.seed, stages.during(0.05, searched))
        summary["k_candidates"] = [candidate._asdict() for candidate in candidates]
    if job.algorithm == "topics":
        found = find_clusters(distinct, pooling, k, job.seed, stages.during(searched, 0.85))
    else:
        found = find_kmeans_clusters(distinct, frequencies, k, job.seed, stages.during(searched, 0.85))
    (sums, scores), aside = _fit(distinct, found, stages.during(0.85, 0.9)), stages.during(0.9, 0.9)
    if may_switch and job.algorithm == "topics" and scores.mean() > TEMPLATED_COHESION:
        # In rows of a few words, a code that recurs by chance can outweigh the topic. Cosines are not misled by it.
        other = find_kmeans_clusters(distinct, frequencies, k, job.seed, aside)
        if (other_fit := _fit(distinct, other, aside))[1].mean() > scores.mean() + CLEARLY_CLOSER:
            found, (sums, scores), job = other, other_fit, job.model_copy(update={"algorithm": "kmeans"})
    context.warnings.extend(_warnings(job, found.k))

    term_sums = sums if by_terms is distinct else by_terms.sums(found.labels, found.k, unchanged, aside)
    weak = function_words(language if job.function_words == "none" else job.function_words)
    glossary, naming = Glossary(vectorizer, features, emphasis, weak), stages.during(0.9, 0.99)
    clusters = clusters_table(context.own, found, scores, distinct.firsts, glossary, term_sums, naming)
    rows = rows_table(context.own, found.labels, scores, clusters["label"].chunk(0), stages.during(0.99, 1))
    summary = {
        **term_summary(encoding.blanks, encoding.frequencies),
        "clusters": found.k,
        "cohesion": round(float(scores[found.labels != NO_CLUSTER].mean()), 6),
        **summary,
    }
    model = None
    if job.model:
        is_topics = found.weights is not None
        counts = distinct.sums(found.labels, found.k, pooling.view, stages.during(1, 1)) if is_topics else None
        model = model_of(encoding.encoder, job, found, features, sums, counts, clusters)
    return Outcome(rows, {"clusters": clusters}, summary, job, model)


def _language_of(side: Side) -> str | None:
    fields = len(side.text_fields)
    rows, field = np.divmod(sampled_texts(len(side) * fields), fields)
    return detect_language(side.take(rows).read_texts().texts.arrow().take(np.arange(len(rows)) * fields + field))


def _fit(distinct: Distinct, found: Clustering, stages: Stages) -> tuple[Any, Array]:
    """Gives the clusters' vector sums, and each row's cosine with its own."""
    sums = distinct.sums(found.labels, found.k, unchanged, stages.during(0, 0.6))
    return sums, score_members(distinct.vectors, found.labels, sums, stages.during(0.6, 1))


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
