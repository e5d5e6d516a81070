"""The tools through which a model reads and writes memory. None takes a user."""

from collections.abc import Callable
from typing import Annotated, Any

from langchain_core.messages import AnyMessage, HumanMessage
from langchain_core.tools import BaseTool, tool
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt

from keepwell_agent import evidence
from keepwell_agent.evidence import Passage
from keepwell_agent.recording import record
from keepwell_agent.run import Run
from keepwell_agent.verification import CONFIDENCE
from keepwell_memory import Clip, InvalidInputError, Memory, context, describe
from keepwell_memory.echoes import telling
from keepwell_memory.messages import text_of
from keepwell_memory.records import GRAPH, MODEL
from keepwell_memory.text import listing, quote

OUTPUT_TOKENS = 1_500
UNSUPPORTED = "The user didn't say that. Copy their words as `quote`, and keep `text` to them."
_FORGET = evidence.cue("forget|delete|erase|remove")
_BY_THE_MODEL: dict[str, Any] = {"confidence": CONFIDENCE, "origin": MODEL}

Runtime = ToolRuntime[Any, Any]
Quote = Annotated[
    str | None, "The user's own words that say so, copied exactly. Omit if the user didn't say it."
]
Name = Annotated[str, "The entity, such as billing-service."]
AsOf = Annotated[str | None, "An ISO 8601 date, to see things as they stood then."]


def memory_tools(memory: Memory, *, default_user: str | None = None) -> list[BaseTool]:
    def reading(runtime: Runtime) -> Run:
        return Run.current(memory, runtime.state, default_user)

    def writing(runtime: Runtime) -> Run:
        if not (run := reading(runtime)).remembers:
            raise InvalidInputError("Nothing was saved: memory is read-only in this turn.")
        record(run)
        return run

    @tool
    def search_memory(
        query: Annotated[str, "What to look for, in words."], runtime: Runtime
    ) -> str:
        """Search this user's past conversations and saved facts, beyond the records given."""
        run = reading(runtime)
        clips = run.user.choose(query, exclude=run.ledger_ids([run.question]), weak=True)
        lines = [f"{line} [id {quote(id)}]" for id, line in run.user.render(clips).items()]
        run.copies.note(context.seen(clips))
        return listing(lines, OUTPUT_TOKENS) or "Nothing is remembered yet."

    @tool
    def save_fact(
        text: Annotated[str, "One statement that makes sense by itself."],
        runtime: Runtime,
        quote: Quote = None,
        key: Annotated[
            str | None, "For what has one value at a time, such as home_city. Replaces the last."
        ] = None,
        category: Annotated[str | None, "Such as health, preference or work."] = None,
        always: Annotated[bool, "Show it in every conversation, as for an allergy."] = False,
    ) -> str:
        """Save a lasting fact that the user stated or, with no quote, a finding of your own."""
        run = writing(runtime)
        sources = _stated(run, quote, lambda passage: passage.support(text) == 1)
        if not sources and (quote or evidence.ABOUT_THE_USER.search(text)):
            raise InvalidInputError(UNSUPPORTED)
        fact = run.user.remember(
            text,
            key=key,
            category=category,
            importance=0.9 if always and sources else 0.5,
            sources=sources,
            finding=not sources,
        )
        run.copies.note([fact.id])
        return f"Saved as a {'finding' if fact.finding else 'fact'} [id {fact.id}]."

    @tool
    def correct_memory(
        id: Annotated[str, "Of a fact or relation, from search_memory or explore_entity."],
        runtime: Runtime,
        text: Annotated[str | None, "The corrected fact. Omit to retract."] = None,
        quote: Quote = None,
    ) -> str:
        """Correct a fact, or retract a fact or relation that is no longer true."""
        run = writing(runtime)
        old = run.user.get([id]).get(id)
        was = describe.text(old) if old else ""
        sources = _stated(run, quote, lambda p: p.support(text, was) == 1 if text else p.ends(was))
        its_own = getattr(old, "finding", False) or set(getattr(old, "origins", ())) == {MODEL}
        if old and not (sources or its_own):
            raise InvalidInputError(f"Only the user's words can change this. {UNSUPPORTED}")
        if not text:
            run.user.retract(id)
            return "Retracted."
        fact = run.user.revise(id, text, sources=sources)
        run.copies.note([fact.id])
        return f"Corrected [id {fact.id}]."

    @tool
    def forget_memory(
        ids: Annotated[list[str], "From search_memory: every item that has what must go."],
        runtime: Runtime,
    ) -> str:
        """Destroy memories for good, when the user asks you to forget. The user must confirm."""
        run = writing(runtime)
        if not ids:
            raise InvalidInputError("Give at least one id.")
        going = run.user.get(run.user.forget(*ids, dry_run=True).ids)
        ids = [*ids, *_requests(run, " ".join(map(describe.text, going.values())))]
        going = run.user.get(run.user.forget(*ids, dry_run=True).ids)
        run.copies.note(list(going))
        shown = [describe.briefly(item) for item in going.values()]
        answer = interrupt({"question": "Forget these for good?", "items": shown})
        if str(answer).strip().lower() not in ("true", "yes", "y"):
            return "The user said no. Nothing was forgotten."
        count = len(run.user.forget(*ids).ids)
        return f"Forgotten: {count} items. Tell the user so, without saying what they were."

    @tool
    def relate_entities(
        subject: Annotated[str, "The one that depends or acts, such as billing-service."],
        relation: Annotated[
            str,
            "For a dependency: CALLS, CONSUMES, PUBLISHES_TO, READS_FROM, WRITES_TO, DEPLOYED_TO "
            "or DEPENDS_ON. Otherwise any verb, such as WORKS_AT.",
        ],
        object: Annotated[str, "The one that it needs or acts on, such as orders.created."],
        runtime: Runtime,
    ) -> str:
        """Record a relation between two entities: services, queues, people, products."""
        run = writing(runtime)
        naming = [
            message
            for message in _users(run)
            if all(evidence.position(name, message.text) >= 0 for name in (subject, object))
        ]
        if not naming and any(map(evidence.ABOUT_THE_USER.fullmatch, (subject, object))):
            raise InvalidInputError("What the user says of themselves goes to save_fact.")
        stated: Any = {"sources": run.ledger_ids(naming[:1])} if naming else _BY_THE_MODEL
        edge = run.user.relate(subject, relation, object, **stated)
        run.copies.note([edge.id])
        return f"Recorded {describe.relation(edge)} [id {edge.id}]."

    @tool
    def explore_entity(name: Name, runtime: Runtime, as_of: AsOf = None) -> str:
        """Show an entity's relations, and what has been said about it."""
        run, at = reading(runtime), as_of or None
        user = run.user
        run.copies.note([GRAPH])  # First, as the error for an unknown name gives others.
        relations = [
            f"- since {r.since:%Y-%m-%d}: {describe.relation(r)} [id {r.id}]"
            for r in user.relations(entity=name, as_of=at)
        ]
        parts = [
            describe.profile(user.entity(name), OUTPUT_TOKENS // 6),
            listing(relations, OUTPUT_TOKENS // 2) or "It has no relations.",
        ]
        said = user.mentions(name, as_of=at)
        run.copies.note([it.id for it in said[:30]])
        if said:
            clips = [Clip(kind="message", id=it.id, start=0, tokens=100) for it in said[:30]]
            parts.append(f"The latest of {len(said):,} mentions:")
            parts.append(listing([*user.render(clips, as_of=at).values()], OUTPUT_TOKENS // 4))
        return "\n".join(filter(None, parts))

    @tool
    def find_dependants(name: Name, runtime: Runtime, as_of: AsOf = None) -> str:
        """List everything that would break without an entity, directly or not, and why."""
        (run := reading(runtime)).copies.note([GRAPH])
        affected = run.user.impact(name, as_of=as_of or None)
        return describe.dependants(name, affected, OUTPUT_TOKENS)

    return [
        search_memory,
        save_fact,
        correct_memory,
        forget_memory,
        relate_entities,
        explore_entity,
        find_dependants,
    ]


def _users(run: Run) -> list[AnyMessage]:
    """The user's messages in the window, latest first."""
    return [message for message in reversed(run.messages) if isinstance(message, HumanMessage)]


def _stated(run: Run, words: str | None, holds: Callable[[Passage], bool]) -> list[str]:
    """The id of the user's latest message in which these words, or any, state something."""
    for message in _users(run):
        text = text_of(message.content)
        found = filter(None, [evidence.find(words, text)] if words else evidence.passages(text))
        if any(holds(passage) and passage.is_asserted for passage in found):
            return run.ledger_ids([message])
    return []


def _requests(run: Run, going: str) -> list[str]:
    """The ids of the user's requests to forget, where they say what it is."""
    asking = [m for m in _users(run) if m is run.question or _FORGET.search(m.text)]
    return run.ledger_ids([m for m in asking if telling(m.text) & telling(going)])
