"""When a lesson comes: after a step that looks like what was seen, or with a task that it fits.

Noise makes an agent worse, so at most two come at once. A step is matched by its words alone,
since every step waits for this. benchmarks/lessons.py measures the figures here.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from keepwell_memory.recall import search
from keepwell_memory.recall.clips import Clip, clip_key
from keepwell_memory.records import CUT, Lesson
from keepwell_memory.text.places import Places
from keepwell_memory.text.terms import terms_of
from keepwell_memory.views.filters import SearchFilter
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.views.vectors import Mask, best

LIKE_THE_STEP = 0.33
"""The score from which a step looks like a lesson's."""
FITS_THE_TASK = 0.75
"""The evidence from which a lesson plainly fits a task."""
RUNNER_UP = 0.8
"""A second lesson comes only with this share of the best one's score."""
MOST = 2
IN_THE_CALL = 0.8
"""The weight of a term of the call. The same call often goes well, so its result says more."""
IN_TROUBLE = 2.2
"""A result that shows trouble scores so many times as much."""
PIECE = 800
"""A long result is scored in pieces of so many characters, or it would match by chance."""
TOKENS = 300
"""The most for one lesson's line."""

_WORD_WITHIN_A_NAME = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_TROUBLE = re.compile(
    r"(?i)error|fail|warn|denied|exception|time.{0,2}out|refus|invalid|cannot|not found|\bno \w"
    r"|\[\]|\bfalse\b|\b[45]\d\d\b|\b0\b"
)


class Step(NamedTuple):
    """A tool's call and its result, as text."""

    call: str
    result: str
    failed: bool = False


class _Found(NamedTuple):
    score: float
    lesson: Lesson
    scope: str | None


def after_steps(
    store: UserStore, steps: Sequence[Step], only: SearchFilter, shown: Collection[str]
) -> list[Clip]:
    """Clips of the lessons that some steps look like, but for those whose keys are `shown`."""
    found: list[list[_Found]] = [[] for _ in steps]
    for each, allowed, scope in _having_lessons(store, only):
        with each.search() as view:
            for step, its in zip(steps, found, strict=True):
                its += _best(view, _likeness(step, view, allowed(view)), LIKE_THE_STEP, scope)
    return _clips((each for its in found for each in _leading(its)), shown)[:MOST]


def for_task(store: UserStore, task: str, only: SearchFilter, shown: Collection[str]) -> list[Clip]:
    """Clips of the lessons that plainly fit a task, but for those whose keys are `shown`."""
    found: list[_Found] = []
    for each, allowed, scope in _having_lessons(store, only):
        with search.matching(each, task) as match:
            if not match:
                continue
            mask = allowed(match.view)
            by_meaning = match.view.vectors.scan(match.direction, 10, mask)
            rows = np.union1d(by_meaning, best(match.words * mask, 10))
            rows = rows[mask[rows]]
            scores = np.zeros(len(mask))
            scores[rows] = match.evidence(rows)
            found += _best(match.view, scores, FITS_THE_TASK, scope)
    return _clips(_leading(found), shown)


def _having_lessons(
    store: UserStore, only: SearchFilter
) -> Iterator[tuple[UserStore, Callable[[SearchView], Mask], str | None]]:
    """Each readable store in which a lesson may come, with which rows those are, and its scope.

    A lesson of no project, such as a team's, comes in any.
    """
    with store.search() as own:
        allowed = partial(_allowed, only=only, besides=_needless_copies(own, only))
    for user, each in store.readable().items():
        with each.search() as view:
            has_some = view["lesson"].any() and allowed(view).any()
        if has_some:
            yield each, allowed, None if user == store.user else user


def _needless_copies(own: SearchView, only: SearchFilter) -> list[str]:
    """The ids of the shared copies of lessons that the user has here, or has ended."""
    if not own.originals:
        return []
    is_elsewhere = own.live(None) & ~_allowed(own, only, ())
    stored = ((copy, own.rows[id]) for copy, id in own.originals.items() if id in own.rows)
    return [copy for copy, row in stored if not is_elsewhere[row]]


def _allowed(view: SearchView, only: SearchFilter, besides: Collection[str]) -> Mask:
    allowed = replace(only, where=(), exclude=besides).allowed(view) & view["lesson"]
    return np.asarray(allowed & view.fields.passing(only.where, or_lacking=True))


def _best(view: SearchView, scores: NDArray[Any], least: float, scope: str | None) -> list[_Found]:
    rows = np.flatnonzero(scores >= least)
    rows = rows[best(scores[rows], 2 * MOST)]
    return [_Found(scores[row], cast(Lesson, view.items[row]), scope) for row in rows]


def _leading(found: Iterable[_Found]) -> list[_Found]:
    """The best, and one that is nearly as good. Of two in the same words, one is enough."""
    distinct: dict[str, _Found] = {}
    for each in sorted(found, key=lambda each: -each.score):
        distinct.setdefault(each.lesson.text, each)
    leading = list(distinct.values())[:MOST]
    return [each for each in leading if each.score >= RUNNER_UP * leading[0].score]


def _clips(found: Iterable[_Found], shown: Collection[str]) -> list[Clip]:
    clips = {}
    for _, lesson, scope in found:
        clip = Clip(kind="lesson", id=lesson.id, tokens=TOKENS, cuts=lesson.text.count(CUT))
        if scope:
            clip["scope"] = scope
        else:
            clip["cited"] = True
        clips[clip_key(clip)] = clip
    return [clip for key, clip in clips.items() if key not in shown]


def _likeness(step: Step, view: SearchView, allowed: Mask) -> NDArray[np.float64]:
    """For each row, how much the step's best piece has of the terms that set a lesson apart."""
    rows = np.flatnonzero(allowed)
    weighed = cache(partial(_weights, view, allowed, len(rows)))
    called = _terms(step.call[:PIECE])
    scores = np.zeros(len(allowed))
    for start, end in Places(step.result, PIECE).spans or [(0, 0)]:
        piece = step.result[start:end]
        terms = dict.fromkeys(called, IN_THE_CALL) | dict.fromkeys(_terms(piece), 1.0)
        shared = np.zeros(len(allowed))
        for term, weight in terms.items():
            having, weights = weighed(term)
            shared[having] += weight * weights
        nudge = IN_TROUBLE if step.failed or _TROUBLE.search(piece) else 1
        scores = np.maximum(scores, shared * nudge / (10 + len(terms)) ** 0.25)
    scores[rows] /= np.sqrt(10 + view.keywords.lengths(rows))
    return scores


def _weights(view: SearchView, allowed: Mask, lessons: int, term: str) -> tuple[Any, Any]:
    """The lessons that have a term, and its weight in each: 1 if no other has it."""
    having, counts = view.keywords.counts(term, allowed)
    rarity = math.log(1 + lessons / max(1, len(having))) / math.log(1 + lessons)
    return having, rarity**2 * np.where(counts > 1, 1.5, 1)


def _terms(text: str) -> set[str]:
    """A text's terms, also those within a name such as AccessDenied. Of numbers, only codes."""
    terms = {*terms_of(text), *terms_of(_WORD_WITHIN_A_NAME.sub(" ", text))}
    return {term for term in terms if not term[0].isdigit() or len(term) == 3}
