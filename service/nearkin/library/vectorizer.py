"""Nearkin's vectorizer as a scikit-learn transformer."""

import warnings
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from nearkin.engine.arrays import Array, Matrix, as_scipy
from nearkin.engine.export import alphabetical, fit_export, normalized
from nearkin.engine.lsa import project
from nearkin.engine.stages import Stages
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.merging import count_partition
from nearkin.engine.text.strings import Strings
from nearkin.formats.json_text import TEXT, whole
from nearkin.interface.errors import NearkinError, public_errors
from nearkin.interface.frames import texts_of
from nearkin.library.blas import one_blas_thread
from nearkin.schema.errors import Code, Problem
from nearkin.schema.vectorizer import Vectorizer as Options
from nearkin.settings import usable_cores


class VectorizerError(NearkinError, ValueError):
    """Code that is written for scikit-learn expects a ValueError."""


class Vectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """Turns texts into a CSR matrix of TF-IDF weights, with a column for each term in the order of the alphabet.

    Its parameters are the keys of a job's `vectorizer`, such as `preset`, `min_df` and `ngram_range`. The preset
    decides the defaults of the others, so `get_params` lists only those that were given.
    """

    def __init__(self, **options: Any) -> None:
        self.set_params(**options)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in Options.model_fields}

    def set_params(self, **options: Any) -> Self:
        """Refuses an unknown name at once. As in scikit-learn, `fit` checks the values."""
        with public_errors(VectorizerError):
            if unknown := options.keys() - Options.model_fields:
                Options.parse(dict.fromkeys(unknown))
        for name, value in options.items():
            setattr(self, name, value)
        return self

    def fit(self, X: Iterable[str | None], y: object = None) -> Self:  # noqa: N803
        self._fit(X, Team(usable_cores()))
        return self

    def fit_transform(self, X: Iterable[str | None], y: object = None) -> csr_matrix:  # noqa: N803
        team = Team(usable_cores())
        return self._output(self._fit(X, team), team)

    def transform(self, X: Iterable[str | None]) -> csr_matrix:  # noqa: N803
        """Leaves out the terms that `fit` has not kept. A missing text gets a row of zeros."""
        check_is_fitted(self)
        with public_errors(VectorizerError):
            corpus, team = _corpus_of(X), Team(usable_cores())
        return self._output(normalized(self._fitted.weigh(corpus, team), self._fitted.options.norm, team), team)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Names the columns: the terms, or under `lsa` its dimensions as lsa0, lsa1 and so on."""
        check_is_fitted(self)
        if self._components is not None:
            return np.array([f"lsa{dimension}" for dimension in range(self._components.shape[1])], object)
        return np.asarray(self._fitted.terms.to_numpy(zero_copy_only=False))

    @property
    def idf_(self) -> Array:
        check_is_fitted(self)
        return self._fitted.idf

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the hash table of the terms, which is large and soon made again."""
        state = dict(super().__getstate__())
        return state | {"_fitted": replace(self._fitted)} if "_fitted" in state else state

    def _fit(self, texts: Iterable[str | None], team: Team) -> Matrix:
        """Gives the texts' weights."""
        with public_errors(VectorizerError):
            options, corpus = _options_of(self.get_params()), _corpus_of(texts)
            if not corpus.size:
                raise Problem(Code.INVALID_DOCUMENT, "There are no texts to fit on.")
            with one_blas_thread() if options.lsa else nullcontext():
                fitted, _, (weighed,), components = fit_export(
                    [count_partition(options, corpus, team)], options, Stages(team)
                )
        for warning in options.warnings():
            warnings.warn(warning, stacklevel=3)
        (order, ranks), weights = alphabetical(fitted.terms), weighed.get(team)
        self._fitted = replace(fitted, terms=fitted.terms.take(order), idf=fitted.idf[order])
        self._components = None if components is None else components[order]
        return weights._replace(terms=ranks[weights.terms])

    def _output(self, weights: Matrix, team: Team) -> csr_matrix:
        if self._components is None:
            return csr_matrix(as_scipy(weights, len(self._fitted.terms)))
        return csr_matrix(project(weights, self._components, team))


def _options_of(given: dict[str, Any]) -> Options:
    """Goes by way of JSON, so that a tuple or a set is a list, and a grid's numpy number is a number."""
    values = {}
    for name, value in given.items():
        try:
            values[name] = msgspec.json.decode(msgspec.json.encode(value, enc_hook=lambda array: array.tolist()))
        except AttributeError:
            raise Problem(Code.INVALID_PARAMETER, f"`{name}`: It cannot be a {type(value).__name__}.") from None
    return Options.parse(values)


def _corpus_of(texts: Any) -> Corpus:
    shape = getattr(texts, "shape", (None,))
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable) or len(shape) != 1:
        kind = f"a table of the shape {shape}" if len(shape) > 1 else f"one {type(texts).__name__}"
        advice = ' In a ColumnTransformer, name the column as "text" and not as ["text"].' * (len(shape) > 1)
        raise Problem(Code.INVALID_DOCUMENT, f"Give a list or a column of texts, and not {kind}.{advice}")
    # Arrow would cut the fixed-width strings of numpy at a NUL.
    column = texts_of(texts.tolist() if isinstance(texts, np.ndarray) else texts)
    if column is None:
        values = texts.to_pylist() if isinstance(texts, pa.Array | pa.ChunkedArray) else texts
        column = pa.chunked_array([[_text(value, row) for row, value in enumerate(values)]], TEXT)
    return Corpus(Strings.of(whole(column.fill_null(""))))


def _text(value: object, row: int) -> bytes | None:
    if isinstance(value, str):
        try:
            return value.encode()
        except UnicodeEncodeError:
            raise Problem(Code.INVALID_DOCUMENT, f"Text {row} has half of a surrogate pair.") from None
    kind, is_nan = type(value).__name__, isinstance(value, float | np.floating) and np.isnan(value)
    if value is None or is_nan or kind == "NAType":  # pandas' own, known by name since pandas may not be installed
        return None
    raise Problem(Code.INVALID_DOCUMENT, f"Text {row} should be a string or missing, and is of type {kind}.")
