"""Choosing what a model should be reminded of within a token budget, and writing it out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import get_args

from keepwell_memory.recall import describe, lessons, profile, search
from keepwell_memory.recall.clips import Clip, Kind, clip_key
from keepwell_memory.recall.pages import Pages, topic_list
from keepwell_memory.recall.selection import ContextOptions, Ended, Selection, line
from keepwell_memory.records import TOPICS, Fact, validation
from keepwell_memory.text.strings import count_tokens
from keepwell_memory.upkeep.work_queue import backlog
from keepwell_memory.views import fields, topics
from keepwell_memory.views.filters import SearchFilter
from keepwell_memory.views.query import is_follow_up
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.topics import Part
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.views.vectors import Mask

MOST_ENTITIES = 5
TOPICS_FROM = 500
"""A smaller budget has no room for pages."""


def choose(store: UserStore, query: str, only: SearchFilter, options: ContextOptions) -> list[Clip]:
    """What to show, in order: the profile, lessons, topics, facts, entities, then messages."""
    at = only.as_of or store.now()
    room = options.budget
    if options.profile_budget is None:
        clips, used = choose_profile(store, only, room // 2, ids=options.ids)
        room -= used
    else:
        clips, _ = choose_profile(store, only, options.profile_budget, ids=options.ids)
    exclude = {*only.exclude, *(clip["id"] for clip in clips if "scope" not in clip)}
    queries = [query] if any(map(str.isalnum, query)) else []
    if options.earlier and is_follow_up(query, store.embedder):
        queries.append(validation.query(f"{options.earlier} {query}"))

    if queries and not options.weak:  # A search for matches finds lessons as it does any fact.
        fitting, used = _lessons(store, query, only, room // 2, options)
        clips += fitting
        room -= used

    if replace(only, as_of=None, exclude=()) == search.ANYTHING:  # No filter can reach an edge.
        entities, used = _entities(store, " ".join(queries), room * 3 // 4, at, exclude)
        clips += entities
        room -= used

    # A search for matches, or one within a time, a thread or a role, wants no overview.
    is_wide = replace(only, as_of=None, exclude=(), where=()) == search.ANYTHING
    overview = is_wide and not options.weak and options.budget >= TOPICS_FROM
    with store.search() as view:
        exclude.update(digest.id for digest in view.digests(options.thread))
        has_topics = overview and any(fact.has_named_topic for fact in view.facts.values())
        if has_topics:
            clips.append(Clip(kind="topics", id=TOPICS, tokens=room // 5))
            room -= count_tokens(_overview(view, clips[-1], only, at) + "\n")

    stores = store.readable()
    for done, (user, each) in enumerate(stores.items()):
        share = room // (len(stores) - done)
        if user == store.user:
            selection = Selection(options, None, _ended(each, at))
            its = replace(only, exclude=exclude)
            room -= _fill(selection, each, queries, its, share, pages=has_topics, events=overview)
        else:
            selection = Selection(options, user, _ended(each, at))
            its = replace(only, exclude=[c["id"] for c in clips if c.get("scope") == user])
            room -= _fill(selection, each, queries, its, share, pages=False, events=False)
        clips += selection.in_time_order()

    for clip in clips:
        if clip["kind"] in ("topics", "page") and options.ids:
            clip["cited"] = True
        if clip["kind"] in ("topics", "page") and options.where:
            clip["where"] = dict(options.where)
    return sorted(clips, key=lambda clip: get_args(Kind).index(clip["kind"]))


def _lessons(
    store: UserStore, task: str, only: SearchFilter, room: int, options: ContextOptions
) -> tuple[list[Clip], int]:
    """The lessons that plainly fit a task, and the tokens that they take."""
    clips, used = [], 0
    for clip in lessons.for_task(store, task, only, only.exclude):
        if not options.ids:
            clip.pop("cited", None)
        cost = count_tokens("\n".join([*render(store, [clip], only.as_of).values(), ""]))
        if used + cost <= room:
            clips.append(clip)
            used += cost
    return clips, used


def _fill(
    selection: Selection,
    store: UserStore,
    queries: Sequence[str],
    only: SearchFilter,
    room: int,
    *,
    pages: bool,
    events: bool,
) -> int:
    """Adds what the queries find in one user's memory. Returns the tokens that it takes."""
    used, options = 0, selection.options
    for number, text in enumerate(queries, 1):
        # The message's own hits come first, and leave a third for those of the turn before.
        up_to = room if number == len(queries) else used + (room - used) * 2 // 3
        with search.matching(store, text, only, lessons=options.weak) as match:
            if not match:
                continue
            if pages:
                unread = backlog(store, match.view, options.thread)
                filed = _filed(match.view, only)
                book = Pages(match.view, filed, match.query.now, options.ids, unread)
                used += selection.add_pages(match, book, up_to - used)
            if events and number == 1 and not match.days_asked:
                used += selection.add_coming_events(match, up_to - used)
            used += selection.fill(match, up_to - used)
    return used


def _filed(view: SearchView, only: SearchFilter) -> Mask:
    """The facts that a page may have."""
    filed = topics.on_pages(view, only.as_of)
    return filed & view.passing(only.where) if only.where else filed


def _overview(view: SearchView, clip: Clip, only: SearchFilter, at: datetime) -> str:
    """The list of topics, or a page."""
    allowed = _filed(view, only)
    if clip["kind"] == "topics":
        return topic_list(topics.listed(view, allowed), clip["tokens"])
    if not (first := view.facts.get(clip["id"])):
        return ""
    book = Pages(view, allowed, at, "cited" in clip, clip["unread"])
    return book.page(first.topic, Part(), clip["tokens"], among=clip["facts"]).text


def choose_profile(
    store: UserStore, only: SearchFilter, room: int, *, ids: bool = False
) -> tuple[list[Clip], int]:
    """The profile's clips, and their tokens. Shared scopes get up to half of the room.

    A filter leaves out only the facts that belong elsewhere.
    """
    at = only.as_of or store.now()
    clips: list[Clip] = []
    used = 0

    def written(fact: Fact, clip: Clip) -> str:
        return line(fact, clip, {}, at)

    for user, each in store.readable().items():
        scope = None if user == store.user else user
        with each.search() as view:
            allowed = replace(only, where=(), exclude=()).allowed(view)
            allowed &= view.fields.passing(only.where, or_lacking=True)
            left = (room // 2 if scope else room) - used
            its, tokens = profile.choose(view, allowed, at, left, ids, scope, written)
        clips += its
        used += tokens
    return clips, used


def render(store: UserStore, clips: Sequence[Clip], as_of: datetime | None) -> dict[str, str]:
    """The clips' text as it is now. What has ended since they were chosen is left out."""
    if not clips:
        return {}
    store = store.pinned()
    at = as_of or store.now()
    lines = dict.fromkeys(map(clip_key, clips), "")
    if entities := [clip for clip in clips if clip["kind"] == "entity"]:
        with store.combined_graph() as graph:
            for clip in entities:
                if name := graph.name_of(clip["id"]):
                    lines[clip["id"]] = describe.entity(
                        graph, graph.resolve(name), at, clip["tokens"]
                    )
    for user, each in store.readable().items():
        with each.search() as view:
            live = view.live(as_of)
            ended = _ended(each, at)
            for clip in (c for c in clips if c.get("scope", store.user) == user):
                row = view.rows.get(clip["id"])
                if clip["kind"] in ("topics", "page"):
                    where = (*fields.parse(clip.get("where")), *each.fence.where)
                    lines[clip_key(clip)] = _overview(
                        view, clip, SearchFilter(as_of, where=where), at
                    )
                elif row is not None and live[row] and each.fence.admits_row(view, row):
                    lines[clip_key(clip)] = line(view.items[row], clip, ended, at)
    return {id: text for id, text in lines.items() if text}


def _ended(store: UserStore, at: datetime) -> Ended:
    """By the id of a message, the facts and edges from it that no longer hold."""
    with store.search() as view, store.graph() as graph:
        ended = defaultdict(list, view.outdated(at))
        for edge in graph.ended.values():
            if edge.since <= at and not edge.holds(at):
                for source in set(edge.sources) - {edge.ended_by}:
                    ended[source].append(f"{edge.subject} {edge.relation} {edge.object}")
        return dict(ended)


def _entities(
    store: UserStore, query: str, room: int, at: datetime, exclude: set[str]
) -> tuple[list[Clip], int]:
    """The entities that the query names, and the tokens that they take."""
    clips, used = [], 0
    with store.graph() as graph:
        cuts = graph.forgotten
    with store.combined_graph() as combined:
        named = combined.named_in(query, first_names=True)
        named = [entity for entity in named if entity.id not in exclude][:MOST_ENTITIES]
        for count, entity in enumerate(named):
            tokens = (room - used) // (len(named) - count)
            text = describe.entity(combined, entity, at, tokens - 1)
            if text and (cost := count_tokens(text + "\n")) <= tokens:
                clips.append(Clip(kind="entity", id=entity.id, tokens=tokens - 1, cuts=cuts))
                used += cost
    return clips, used
