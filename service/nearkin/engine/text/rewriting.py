"""Stop words, stems, lemmas and synonyms. Python sees each distinct word once; a kernel does the rest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, grown, offsets_of
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.text.language import base_forms, stop_list
from nearkin.engine.text.strings import PADDING, Strings, Tokens, add_token
from nearkin.engine.text.vocabulary import Vocabulary
from nearkin.schema.vectorizer import Vectorizer

_NONE = -1
_WORD = np.dtype([("start", np.int64), ("end", np.int64), ("symbol", np.int32), ("kept", np.int32)])


class Phrases(NamedTuple):
    """Sequences of base forms to replace or drop. Each base form in them is known by a number, its symbol."""

    by_first: Array  # int64 (symbols + 1): the phrases that start with a symbol, longest first
    offsets: Array  # int64 (phrases + 1)
    symbols: Array  # int64
    replacements: Array  # int64 (phrases + 1): spans of the buffer of forms; an empty one drops the phrase


class WordRules:
    """What a vectorizer's options do to words. Threads share it."""

    def __init__(self, options: Vectorizer, fold: Callable[[str], str], split: Callable[[list[str]], list[list[str]]]):
        self.options, self.fold = options, fold
        listed = sorted(stop_list(options.stop_words))
        # scikit-learn compares its list with the tokens letter for letter.
        stops = [[word] for word in listed] if options.preset == "sklearn" else split(listed)
        self.stop_words = frozenset(words[0] for words in stops if len(words) == 1)

        to_base = base_forms(options, fold)
        rules = {tuple(to_base(words)): "" for words in stops if len(words) > 1}
        groups = options.synonym_groups()
        members = iter(split([member for group in groups for member in group]))
        for group in groups:
            forms = [tuple(to_base(next(members))) for _ in group]
            name = forms[0][0] if len(forms[0]) == 1 else " ".join(fold(group[0]).split())
            rules |= {form: name for form in forms if form}

        ordered = sorted(rules, key=lambda phrase: (phrase[0], -len(phrase)))
        forms_in_use = sorted({form for phrase in ordered for form in phrase})
        self.symbols = {form: symbol for symbol, form in enumerate(forms_in_use)}
        self.replacements = Strings.of([rules[phrase] for phrase in ordered]).piece()
        firsts = np.array([self.symbols[phrase[0]] for phrase in ordered], np.int64)
        self.phrases = Phrases(
            offsets_of(np.bincount(firsts, minlength=len(self.symbols))),
            offsets_of(np.array([len(phrase) for phrase in ordered], np.int64)),
            np.array([self.symbols[form] for phrase in ordered for form in phrase], np.int64),
            self.replacements.offsets,
        )


class Rewriter:
    """Applies the rules, and remembers what became of each word. It serves one thread."""

    def __init__(self, rules: WordRules) -> None:
        self._rules = rules
        self._to_base = base_forms(rules.options, rules.fold)
        self._seen = Vocabulary()
        self._words = np.zeros(0, _WORD)
        self._forms = rules.replacements.data.copy()
        self._forms_end = int(rules.replacements.offsets[-1])

    def __call__(self, tokens: Tokens) -> tuple[Tokens, Array]:
        """Gives the new tokens, and for each the first of the old ones that it stands for."""
        known = self._seen.size
        numbers = self._seen.add(tokens)
        self._learn(known)
        rewritten = Tokens.room(self._forms, tokens.size, len(tokens.offsets) - 1)
        origins = np.empty(tokens.size, np.int64)
        _rewrite(numbers, tokens.offsets, self._words, self._rules.phrases, rewritten, origins)
        return rewritten, origins[: rewritten.size]

    def _learn(self, known: int) -> None:
        rules, words = self._rules, self._seen.terms(known).decoded()
        bases = self._to_base(words)
        forms = Strings.of(bases)
        edges = forms.offsets + self._forms_end
        self._forms = grown(self._forms, int(edges[-1]) + PADDING)
        self._forms[edges[0] : edges[-1]] = forms.data[: forms.offsets[-1]]
        self._forms_end = int(edges[-1])

        self._words = grown(self._words, self._seen.size)
        new = self._words[known : self._seen.size]
        new["start"], new["end"] = edges[:-1], edges[1:]
        new["symbol"] = [rules.symbols.get(base, _NONE) for base in bases] if rules.symbols else _NONE
        # A lemma is a word, and may be a stop word. A stem only looks like one: "willing" gives "will".
        stopped = np.zeros(len(words), np.bool_)
        for spellings in (words, bases) if rules.options.lemmatize else (words,):
            stopped |= np.fromiter(map(rules.stop_words.__contains__, spellings), np.bool_, len(words))
        new["kept"] = ~stopped


@inlined
def _phrase_at(numbers: Array, at: int, end: int, words: Array, phrases: Phrases) -> int:
    first = words[numbers[at]].symbol
    for phrase in range(phrases.by_first[first], phrases.by_first[first + 1]):
        token, place = at, phrases.offsets[phrase]
        while (
            token < end
            and place < phrases.offsets[phrase + 1]
            and words[numbers[token]].symbol == phrases.symbols[place]
        ):
            token, place = token + 1, place + 1
        if place == phrases.offsets[phrase + 1]:
            return phrase
    return _NONE


@kernel
def _rewrite(numbers: Array, offsets: Array, words: Array, phrases: Phrases, rewritten: Tokens, origins: Array) -> None:
    count = 0
    for text in range(len(offsets) - 1):
        at, end = offsets[text], offsets[text + 1]
        while at < end:
            word, origins[count] = words[numbers[at]], at
            phrase = _NONE if word.symbol == _NONE else _phrase_at(numbers, at, end, words, phrases)
            if phrase == _NONE:
                add_token(rewritten, count, word.start, word.end)
                count, at = count + word.kept, at + 1
            else:
                start, stop = phrases.replacements[phrase], phrases.replacements[phrase + 1]
                add_token(rewritten, count, start, stop)
                count, at = count + (stop > start), at + phrases.offsets[phrase + 1] - phrases.offsets[phrase]
        rewritten.offsets[text + 1] = count
