"""Choosing what a model should be reminded of within a token budget, and writing it out."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import get_args

from keepwell_memory import validation
from keepwell_memory.recall import describe, pages, profile, search
from keepwell_memory.recall.clips import Clip, Kind, clip_key
from keepwell_memory.recall.pages import Pages
from keepwell_memory.recall.selection import Ended, Selection, Wishes, line
from keepwell_memory.records import TOPICS, Fact
from keepwell_memory.text.strings import count_tokens
from keepwell_memory.upkeep.work_queue import backlog
from keepwell_memory.views import fields, topics
from keepwell_memory.views.filters import Only
from keepwell_memory.views.query import is_follow_up
from keepwell_memory.views.search import SearchView
from keepwell_memory.views.topics import Part
from keepwell_memory.views.user_store import UserStore
from keepwell_memory.views.vectors import Mask

MOST_ENTITIES = 5
TOPICS_FROM = 500
"""A smaller budget has no room for pages."""


def choose(store: UserStore, query: str, only: Only, wishes: Wishes) -> list[Clip]:
    """In the order shown: the profile, topics, facts, the entities named, then messages by time."""
    at, budget = only.as_of or store.now(), wishes.budget
    room = budget // 2 if wishes.profile_budget is None else wishes.profile_budget
    clips, used = choose_profile(store, only, room, ids=wishes.ids)
    used = used if wishes.profile_budget is None else 0
    exclude = {*only.exclude, *(clip["id"] for clip in clips if "scope" not in clip)}
    queries = [query] if any(map(str.isalnum, query)) else []
    if wishes.earlier and is_follow_up(query, store.embedder):
        queries.append(validation.query(f"{wishes.earlier} {query}"))
    if replace(only, as_of=None, exclude=()) == search.ANYTHING:  # No filter can reach an edge.
        entities, taken = _entities(store, " ".join(queries), (budget - used) * 3 // 4, at, exclude)
        clips, used = clips + entities, used + taken
    # A search for matches, or one within a time, a thread or a role, wants no overview.
    is_wide = replace(only, as_of=None, exclude=(), where=()) == search.ANYTHING
    overview = is_wide and not wishes.weak and budget >= TOPICS_FROM
    with store.search() as view:
        exclude.update(digest.id for digest in view.digests(wishes.thread))
        if has_topics := overview and any(fact.has_named_topic for fact in view.facts.values()):
            listed = Clip(kind="topics", id=TOPICS, tokens=(budget - used) // 5)
            clips.append(listed)
            used += count_tokens(_overview(view, listed, only, at) + "\n")
    stores = store.readable()
    for count, (user, each) in enumerate(stores.items()):
        own, room = user == store.user, (budget - used) // (len(stores) - count)
        told = [clip["id"] for clip in clips if clip.get("scope") == user]
        selection = Selection(wishes, None if own else user, _ended(each, at))
        for number, text in enumerate(queries, 1):
            # The message's own hits come first, and leave a third for those of the turn before.
            share, taken = room if number == len(queries) else room * 2 // 3, 0
            with search.matching(
                each, text, replace(only, exclude=exclude if own else told)
            ) as match:
                if match and own and has_topics:
                    unread = backlog(store, match.view, wishes.thread)
                    book = Pages(match.view, _filed(match.view, only), at, wishes.ids, unread)
                    taken += selection.add_pages(match, book, share)
                if match and own and overview and number == 1 and not match.days_asked:
                    taken += selection.add_coming_events(match, share - taken)
                taken += selection.fill(match, share - taken) if match else 0
            used, room = used + taken, room - taken
        clips += selection.in_time_order()
    for clip in (clip for clip in clips if clip["kind"] in ("topics", "page")):
        clip.update({"cited": True} if wishes.ids else {})
        clip.update({"where": dict(wishes.where)} if wishes.where else {})
    return sorted(clips, key=lambda clip: get_args(Kind).index(clip["kind"]))


def _filed(view: SearchView, only: Only) -> Mask:
    return Only(only.as_of, where=only.where).allowed(view) & view.of_role("fact")


def _overview(view: SearchView, clip: Clip, only: Only, at: datetime) -> str:
    """The list of topics, or a page."""
    allowed = _filed(view, only)
    if clip["kind"] == "topics":
        return pages.names(topics.listed(view, allowed), clip["tokens"])
    book, first = (
        Pages(view, allowed, at, "cited" in clip, clip["unread"]),
        view.facts.get(clip["id"]),
    )
    return book.page(first.topic, Part(), clip["tokens"], among=clip["facts"]).text if first else ""


def choose_profile(
    store: UserStore, only: Only, room: int, *, ids: bool = False
) -> tuple[list[Clip], int]:
    """Shared scopes get up to half. A filter leaves out only the facts that belong elsewhere."""
    at, clips, used = only.as_of or store.now(), list[Clip](), 0

    def written(fact: Fact, clip: Clip) -> str:
        return line(fact, clip, {}, at)

    for user, each in store.readable().items():
        scope = None if user == store.user else user
        with each.search() as view:
            allowed = replace(only, where=(), exclude=()).allowed(view)
            allowed &= view.fields.passing(only.where, or_lacking=True)
            left = (room // 2 if scope else room) - used
            its, tokens = profile.choose(view, allowed, at, left, ids, scope, written)
        clips, used = clips + its, used + tokens
    return clips, used


def render(store: UserStore, clips: Sequence[Clip], as_of: datetime | None) -> dict[str, str]:
    """The clips' text as it is now. What has ended since they were chosen is left out."""
    if not clips:
        return {}
    store = store.pinned()
    at, lines = as_of or store.now(), dict.fromkeys(map(clip_key, clips), "")
    if entities := [clip for clip in clips if clip["kind"] == "entity"]:
        with store.combined_graph() as graph:
            for clip in entities:
                if name := graph.name_of(clip["id"]):
                    lines[clip["id"]] = describe.entity(
                        graph, graph.resolve(name), at, clip["tokens"]
                    )
    for user, each in store.readable().items():
        with each.search() as view:
            live, ended = view.live(as_of), _ended(each, at)
            for clip in (c for c in clips if c.get("scope", store.user) == user):
                row = view.rows.get(clip["id"])
                if clip["kind"] in ("topics", "page"):
                    where = (*fields.parse(clip.get("where")), *each.fence.where)
                    lines[clip_key(clip)] = _overview(view, clip, Only(as_of, where=where), at)
                elif row is not None and live[row] and each.fence.admits_row(view, row):
                    lines[clip_key(clip)] = line(view.items[row], clip, ended, at)
    return {id: text for id, text in lines.items() if text}


def _ended(store: UserStore, at: datetime) -> Ended:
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
