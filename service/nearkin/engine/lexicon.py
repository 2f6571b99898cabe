"""A fitted vectorizer, which weighs new texts as it weighed those that it was fitted on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.selection import submatrix
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import Vocabulary
from nearkin.engine.weighting import Scheme, weigh
from nearkin.schema.vectorizer import Vectorizer


@dataclass(frozen=True)
class Lexicon:
    options: Vectorizer
    terms: pa.Array
    idf: Array
    mean_length: float

    def weigh(self, corpus: Corpus, team: Team) -> Matrix:
        """float64, not normalised, and without the terms that the lexicon lacks."""
        counts = count_terms(corpus, self.options, team)
        numbering = self._vocabulary.find(Tokens.whole(counts.vocabulary.terms()))
        weights = weigh(counts.matrix, self.idf[numbering], Scheme.of(self.options, 1, self.mean_length), team)
        return submatrix(weights, np.arange(corpus.size), numbering, team, np.float64)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        vocabulary = Vocabulary()
        vocabulary.add(Tokens.whole(Strings.of(self.terms).piece()))
        return vocabulary
