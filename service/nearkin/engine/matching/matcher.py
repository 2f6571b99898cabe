"""What was learnt from a job's records, in a form that can be saved."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.matching.scoring import Learnt
from nearkin.engine.matching.weights import Weights
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Matcher:
    """Decides for other records that have the same fields."""

    terms: pa.Array
    """Those of three records or more. All rarer ones weigh the same, and need not be kept."""
    arrays: dict[str, Array]

    @classmethod
    def of(cls, terms: Strings, frequencies: Array, rows: int, learnt: Learnt) -> "Matcher":
        is_common = frequencies > 2
        arrays = {"frequencies": frequencies[is_common], "rows": rows, **learnt._asdict()}
        return cls(terms.arrow().filter(is_common), {name: np.asarray(each) for name, each in arrays.items()})

    @cached_property
    def learnt(self) -> Learnt:
        learnt = Learnt._make(self.arrays[name] for name in Learnt._fields)
        return learnt._replace(shift=float(learnt.shift), prior=float(learnt.prior))

    def weights(self, terms: Strings) -> Weights:
        """Weighs some padded terms by how common they were in the job's records."""
        return Weights.of(
            terms, self._frequencies[self._vocabulary.find(Tokens.whole(terms))], int(self.arrays["rows"])
        )

    @cached_property
    def _frequencies(self) -> Array:
        """An unknown term has the number -1, and so the last of these."""
        return np.append(self.arrays["frequencies"], 0)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.of_terms(Strings.of(self.terms))
