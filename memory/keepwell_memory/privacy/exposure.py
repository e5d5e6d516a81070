"""Which later replies repeat what is to be forgotten, and which may give it away.

The indexes propose them, so that forgetting doesn't read the whole history.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial, reduce

import numpy as np

from keepwell_memory.embeddings.minilm import Vectors
from keepwell_memory.privacy import repeats
from keepwell_memory.privacy.repeats import Moment, Secret
from keepwell_memory.process.lazy import cached_property
from keepwell_memory.records import Fact, Message
from keepwell_memory.text.rarity import Word
from keepwell_memory.text.sentences import Span
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.traits import NONE
from keepwell_memory.views.vectors import Mask, Rows

SAW_IT = "It had this in its prompt."
SAME_WORDS = "It has some of the same words."
SAME_TOPIC = "It may be on the same topic."

NEAR = 0.15
"""The cosine from which a reply may be on the same topic."""
FEW = 10
"""So many suspects are listed on slight grounds. Beyond that, it takes more."""


class Exposure:
    def __init__(
        self,
        view: SearchView,
        secrets: Sequence[Secret],
        holders: Sequence[Message | Fact],
        seen_as: Collection[str],
    ) -> None:
        """Args:
        secrets: The sentences that go.
        holders: The messages and facts that state them.
        seen_as: The ids by which a reply or a thread shows that it has seen them.
        """
        self._view, self._secrets, self._seen_as = view, secrets, seen_as
        self._holders = np.array([view.rows[item.id] for item in holders], np.intp)
        self._rows_with: dict[Word, Rows] = {}
        self._others = np.zeros(len(view.items), bool)
        self._others[list(view.rows.values())] = True
        self._others[self._holders] = False

    def repeats(self) -> Iterator[tuple[Message | Fact, list[Span]]]:
        """The later replies, tool results and findings that repeat it, and where they do."""
        view, saw = self._view, self._saw
        findings = np.zeros(len(view.items), bool)
        findings[[view.rows[fact.id] for fact in view.facts.values() if fact.finding]] = True
        candidates: dict[int, list[Secret]] = defaultdict(list)
        for secret in self._secrets:
            enough = np.where(saw, repeats.SOME, max(repeats.RARE, 0.85 * secret.weight)) - 0.01
            may = (view["reply"] | findings) & self._others & self._after(secret.said)
            for row in np.flatnonzero(may & (self._weights(secret) >= enough)).tolist():
                candidates[row].append(secret)
        for row, secrets in candidates.items():
            if spans := self._repeating(row, secrets):
                yield view.items[row], spans

    def calls_that_repeat(self) -> Iterator[Message]:
        """The results of tools that were called with its words, by a model that had seen it."""
        for row in np.flatnonzero(self._saw & self._view["tool"] & self._others).tolist():
            if isinstance(result := self._view.items[row], Message) and result.source:
                has = set(terms_of(result.source))
                weights = (
                    sum(w for word, w in s.words.items() if has.issuperset(word))
                    for s in self._secrets
                )
                if any(weight >= repeats.SOME for weight in weights):
                    yield result

    def suspects(self) -> dict[str, tuple[float, str]]:
        """By id, how likely each other message is to give it away, and why."""
        if not self._secrets and not len(self._holders):
            return {}
        view, words = self._view, self._shared_words()
        holders = (_moment(view.items[row]) for row in self._holders)
        first = min([*holders, *(secret.said for secret in self._secrets)])
        later_reply = view["reply"] & self._after(first)
        same_words = words >= 0.4
        rows = np.flatnonzero(self._others & (later_reply | same_words))
        near = self._nearness(rows)
        likely = near + words[rows] / 2 + 0.15 * self._saw[rows]
        slight = self._saw[rows] | same_words[rows] | (near >= NEAR)
        strong = (self._saw[rows] & (near >= 0.45)) | (words[rows] >= 0.8)
        found: dict[str, tuple[float, str]] = {}
        for n in np.flatnonzero(slight)[np.argsort(-likely[slight])].tolist():
            item = view.items[row := rows[n]]
            # A fact is a suspect only by its words, and a summary goes with its sources.
            eligible = same_words[row] if isinstance(item, Fact) else not item.sources
            if eligible and (len(found) < FEW or strong[n]):
                reason = SAME_WORDS if same_words[row] else SAW_IT if self._saw[row] else SAME_TOPIC
                found[item.id] = float(likely[n]), reason
        return found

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
            if isinstance(holder, Message) and holder.spoken:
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
        text, asked = self._view.items[row].text, self._question_terms(row)
        test = Secret.is_repeated if self._saw[row] else Secret.is_copied
        spans = []
        for start, end in repeats.sentences_of(text):
            has = set(terms_of(text[start:end]))
            if any(test(each, has, asked, partial(self._is_new, each, row)) for each in secrets):
                spans.append((start, end))
        return spans

    def _is_new(self, secret: Secret, row: int, words: Collection[Word]) -> bool:
        """No message had them before the secret, nor any but a reply before this row."""
        view, rows = self._view, _in_all(map(self._having, words))
        rows = rows[self._others[rows] & ~view["fact"][rows]]
        before = ~self._after(secret.said, rows)
        meanwhile = ~view["reply"][rows] & ~self._after(_moment(view.items[row]), rows)
        return not (before | meanwhile).any()

    def _question_terms(self, row: int) -> set[str]:
        """Of the message that a reply answers, unless that is the one to be forgotten."""
        view = self._view
        while row != NONE and view["reply"][row]:
            row = view["previous"][row]
        if row == NONE or not self._others[row] or view["fact"][row]:
            return set()
        return set(terms_of(view.items[row].text[:5_000]))

    def _shared_words(self) -> Vectors:
        """For each row, from 0 to 1, how much it has of the words of some secret."""
        most = np.zeros(len(self._view.items), np.float32)
        for secret in self._secrets:
            weights = self._weights(secret)
            enough = secret.weight - 0.01 if secret.only_whole else repeats.SOME
            share = weights / min(secret.weight, 2 * repeats.RARE)
            most = np.maximum(most, np.where(weights >= enough, share, 0))
        return most.clip(max=1)

    def _nearness(self, rows: Rows) -> Vectors:
        """The cosine of each row, or nearly that of its question, to the nearest holder."""
        if not (len(rows) and len(self._holders)):
            return np.zeros(len(rows), np.float32)
        near = self._view.vectors.nearness(np.arange(len(self._others)), self._holders[:30])
        asked = self._view["previous"][rows]
        of_question = np.where((asked != NONE) & self._others[asked], 0.8 * near[asked], 0)
        return np.asarray(np.maximum(near[rows], of_question))

    def _after(self, moment: Moment, rows: Rows | slice = slice(None)) -> Mask:
        since, at = self._view["since"][rows], moment[0].timestamp()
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


def _moment(item: Message | Fact) -> Moment:
    return item.order if isinstance(item, Message) else (item.since, 0)
