"""Which later replies repeat what is to be forgotten, and how near anything else comes to it.

The indexes propose them, so that forgetting doesn't read the whole history.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial, reduce

import numpy as np

from keepwell_memory.embeddings.minilm import Vectors
from keepwell_memory.forgetting.secrets import RARE, SOME, Moment, Secret, sentences_of
from keepwell_memory.process.lazy import cached_property
from keepwell_memory.records import CUT, Digest, Fact, Indexed, Message
from keepwell_memory.text.rarity import Word
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views.fence import Fence
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.vectors import Mask, Rows


class Exposure:
    """Holds some secrets against all of a view.

    Args:
        view: The user's texts and facts.
        secrets: The sentences that go.
        holders: The texts and facts that state them.
        seen_as: The ids by which a reply or a thread shows that it has seen them.
        fence: What is of another project is touched only if it has seen them.
    """

    def __init__(
        self,
        view: SearchView,
        secrets: Sequence[Secret],
        holders: Sequence[Indexed],
        seen_as: Collection[str],
        fence: Fence,
    ) -> None:
        self._view, self._secrets, self._seen_as = view, secrets, seen_as
        self._holders = np.array([view.rows[item.id] for item in holders], np.intp)
        self._rows_with: dict[Word, Rows] = {}
        self._others = np.zeros(len(view.items), bool)
        self._others[list(view.rows.values())] = True
        self._others[self._holders] = False
        self._within = view.fields.passing(fence.where, or_lacking=True)

    def repeats(self) -> Iterator[tuple[Indexed, list[Span]]]:
        """The later replies, tool results and findings that repeat it, and where they do."""
        view = self._view
        saw = self._saw
        findings = np.zeros(len(view.items), bool)
        findings[[view.rows[fact.id] for fact in view.facts.values() if fact.finding]] = True
        candidates: dict[int, list[Secret]] = defaultdict(list)
        for secret in self._secrets:
            enough = np.where(saw, SOME, max(RARE, 0.85 * secret.weight)) - 0.01
            may = (view["reply"] | findings) & self._others & self._after(secret.said)
            may &= saw | self._within
            for row in np.flatnonzero(may & (self._weights(secret) >= enough)).tolist():
                candidates[row].append(secret)
        for row, secrets in candidates.items():
            if spans := self._repeating(row, secrets):
                yield view.items[row], spans

    def calls_that_repeat(self) -> Iterator[Indexed]:
        """The tools' results and findings that came from a later call with its words.

        If the model hadn't seen it, those words must be rare.
        """
        view = self._view
        for row in np.flatnonzero((view["tool"] | view["fact"]) & self._others).tolist():
            item = view.items[row]
            if item.source in (None, CUT) or view["own"][row]:
                continue
            sources = item.sources if isinstance(item, Fact) else ()
            cited = [view.rows[id] for id in sources if id in view.rows]
            saw = self._saw[[row, *cited]].any() or not self._others[cited].all()
            is_later = self._within[row] and any(s.said <= _moment(item) for s in self._secrets)
            weight = self.shared_weight(str(item.source))
            if (saw and weight >= SOME) or (is_later and weight >= RARE):
                yield item

    def shared_weight(self, text: str) -> float:
        """How much a text has of the words of some secret."""
        has = set(terms_of(text))
        if self._terms.isdisjoint(has):
            return 0
        return max(secret.weight_in(has) for secret in self._secrets)

    def has_words_beyond(self, text: str, other: str, least: float = SOME) -> bool:
        """Whether a text has telling words of a secret that the other doesn't."""
        has = set(terms_of(text)).difference(terms_of(other))
        return any(secret.weight_in(has) >= least for secret in self._secrets)

    @cached_property
    def shared_words(self) -> Vectors:
        """How much each other row has of some secret's words, if any of those is telling."""
        most = np.zeros(len(self._view.items), np.float32)
        for secret in self._secrets:
            weights = self._weights(secret)
            tells = np.zeros(len(most), bool)
            for word in (word for word, weight in secret.words.items() if weight > SOME):
                tells[self._having(word)] = True
            tells |= weights >= max(SOME, 0.4 * min(secret.weight, 2 * RARE))
            most = np.maximum(most, weights * tells)
        return np.asarray(most * self._others)

    def with_words_of(self, secrets: Iterable[Secret]) -> set[str]:
        """The ids of what has a fair part of the words of any of these secrets."""
        having = (np.flatnonzero(self._weights(each) >= each.weight / 3) for each in secrets)
        return {self._view.items[row].id for rows in having for row in rows}

    def later_replies(self) -> tuple[Mask, Mask, Mask]:
        """The replies after the secret: all, those that saw it, and those in its own threads."""
        view = self._view
        own = np.zeros(len(view.items), bool)
        holders = [view.items[row] for row in self._holders]
        moments = [*map(_moment, holders), *(secret.said for secret in self._secrets)]
        for thread in {holder.thread for holder in holders if isinstance(holder, Message)}:
            own[list(view.thread_rows(thread))] = True
        later = view["reply"] & self._others & (self._after(min(moments)) if moments else False)
        return later, later & self._saw, later & self._saw & own

    @cached_property
    def nearness(self) -> Vectors:
        """The cosine of each other row, or nearly that of its question, to the nearest holder."""
        if not len(self._holders):
            return np.zeros(len(self._others), np.float32)
        near = self._view.vectors.nearness(np.arange(len(self._others)), self._holders[:30])
        near = near * self._others
        asked = self._view["previous"]
        of_question = np.where((asked != NONE) & self._view["reply"], 0.8 * near[asked], 0)
        return np.asarray(np.maximum(near, of_question) * self._others)

    @cached_property
    def _terms(self) -> set[str]:
        return {term for secret in self._secrets for word in secret.words for term in word}

    def _shown_to(self) -> dict[str, Moment | None]:
        """The threads that were shown it outside a recorded reply's prompt, and from when."""
        shown: dict[str, Moment | None] = {}
        for thread, notes in self._view.notes.items():
            if note := next((n for n in notes if any(id in self._seen_as for id in n.ids)), None):
                shown[thread] = (note.at, 0) if note.at else None
        return shown

    @cached_property
    def _saw(self) -> Mask:
        """The replies that had it in their prompt: recalled, from a tool, or in their thread."""
        view = self._view
        saw = np.zeros(len(view.items), bool)
        for id in self._seen_as:
            saw[view.replies_that_saw.get(id, [])] = True
        first_in: dict[str, Moment] = {}
        for holder in (view.items[row] for row in self._holders):
            if isinstance(holder, Message):
                first_in[holder.thread] = min(
                    holder.order, first_in.get(holder.thread, holder.order)
                )
        for thread, since in (*self._shown_to().items(), *first_in.items()):
            rows = np.array(view.thread_rows(thread), np.intp)
            saw[rows[self._after(since)[rows]] if since else rows] = True
        saw &= view["reply"]
        # A finding with no source is the model's own note, made with anything in its prompt.
        saw[[view.rows[f.id] for f in view.facts.values() if f.finding and not f.sources]] = True
        return saw

    def _repeating(self, row: int, secrets: list[Secret]) -> list[Span]:
        """The sentences of a row that repeat any of the secrets."""
        text = self._view.items[row].text
        asked = self._question_terms(row)
        test = Secret.is_repeated if self._saw[row] else Secret.is_copied
        spans = []
        for start, end in sentences_of(text):
            has = set(terms_of(text[start:end]))
            if any(test(each, has, asked, partial(self._is_new, each, row)) for each in secrets):
                spans.append((start, end))
        return spans

    def _is_new(self, secret: Secret, row: int, words: Collection[Word]) -> bool:
        """Whether no message had these words before the secret, nor any but a reply since."""
        view = self._view
        rows = _in_all(map(self._having, words))
        rows = rows[self._others[rows] & ~view["fact"][rows] & ~view.of_role(Digest.role)[rows]]
        before = ~self._after(secret.said, rows)
        meanwhile = ~view["reply"][rows] & ~self._after(_moment(view.items[row]), rows)
        return not (before | meanwhile).any()

    def _question_terms(self, row: int) -> set[str]:
        """The terms of the message that a reply answers, unless that is the one to be forgotten."""
        view = self._view
        while row != NONE and view["reply"][row]:
            row = view["previous"][row]
        if row == NONE or not self._others[row] or view["fact"][row]:
            return set()
        return set(terms_of(view.items[row].text[:5_000]))

    def _after(self, moment: Moment, rows: Rows | slice = slice(None)) -> Mask:
        since = self._view["since"][rows]
        at = moment[0].timestamp()
        tie = (self._view["serial"][rows] > moment[1]) | self._view["fact"][rows]
        return np.asarray((since > at) | ((since == at) & tie))

    def _weights(self, secret: Secret) -> Vectors:
        weights = np.zeros(len(self._view.items), np.float32)
        for word, weight in secret.words.items():
            weights[self._having(word)] += weight
        return weights

    def _having(self, word: Word) -> Rows:
        if word not in self._rows_with:
            self._rows_with[word] = _in_all(map(self._view.keywords.having, word))
        return self._rows_with[word]


def _in_all(lists: Iterable[Rows]) -> Rows:
    return reduce(partial(np.intersect1d, assume_unique=True), lists)


def _moment(item: Indexed) -> Moment:
    return (item.since, 0) if isinstance(item, Fact) else item.order
