"""Renames and merges the clusters of a saved clustering."""

from itertools import chain, zip_longest
from typing import Any

from nearkin.analyses.cluster.saved import KIND, TERMS
from nearkin.schema.clusters import ClusteringChange
from nearkin.schema.errors import Code, Problem, shown

Cluster = dict[str, Any]


def changed(about: dict[str, Any], change: ClusteringChange) -> dict[str, Any]:
    """A model's `about` after the change. The clusters that are left keep their numbers."""
    if about["kind"] != KIND:
        raise Problem(Code.CONFLICT, "This model is not a clustering, so it has no clusters to rename or merge.")
    if not change.merge and not change.rename:
        raise Problem(Code.INVALID_PARAMETER, "Send `rename`, `merge` or both.")
    clusters = {cluster["cluster"]: cluster for cluster in about["clusters"]}

    for group in change.merge:
        if len(set(group)) < len(group):
            raise Problem(Code.INVALID_PARAMETER, "`merge`: A group names a cluster twice. Name each once.")
        clusters[group[0]] = _merged([_find(clusters, number, "merge") for number in group])
        for number in group[1:]:
            del clusters[number]
    for spelled, label in change.rename.items():
        clusters[int(spelled)] = _find(clusters, int(spelled), "rename") | {"label": label}

    owners: dict[str, int] = {}
    for number, cluster in clusters.items():
        if (owner := owners.setdefault(cluster["label"], number)) != number:
            detail = f"`rename`: Clusters {owner} and {number} would both be {shown(cluster['label'])}."
            raise Problem(Code.INVALID_PARAMETER, f"{detail} Choose another label, or `merge` them.")
    return about | {"clusters": list(clusters.values())}


def _find(clusters: dict[int, Cluster], number: int, parameter: str) -> Cluster:
    if number in clusters:
        return clusters[number]
    now = next((each["cluster"] for each in clusters.values() if number in each["parts"]), None)
    hint = "The model's `clusters` lists them." if now is None else f"It is merged into cluster {now}."
    raise Problem(Code.INVALID_PARAMETER, f"`{parameter}`: There is no cluster {number}. {hint}")


def _merged(group: list[Cluster]) -> Cluster:
    in_turns = chain.from_iterable(zip_longest(*(cluster["terms"] for cluster in group)))
    return group[0] | {
        "size": sum(cluster["size"] for cluster in group),
        "terms": list(dict.fromkeys(filter(None, in_turns)))[:TERMS],
        "parts": sorted(part for cluster in group for part in cluster["parts"]),
    }
