"""The tools through which a model reads and writes memory. None takes a user."""

from typing import Annotated, Any

from langchain_core.messages import HumanMessage
from langchain_core.tools import BaseTool, tool
from langgraph.prebuilt import ToolRuntime

from keepwell_agent.recording import ledger_ids, record
from keepwell_agent.run import Run
from keepwell_memory import Clip, Fact, InvalidInputError, Memory, describe
from keepwell_memory.messages import text_of
from keepwell_memory.text import listing, quote

OUTPUT_TOKENS = 1_500

Runtime = ToolRuntime[Any, Any]
Quote = Annotated[
    str | None, "The user's own words that say so, copied exactly. Omit if the user didn't say it."
]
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
        asked = ledger_ids(run)[run.question.id]
        found = run.user.render(run.user.choose(query, exclude=[asked], weak=True))
        lines = [f"{line} [id {quote(id)}]" for id, line in found.items()]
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
        sources = _said(run, quote) if quote else []
        fact = run.user.remember(
            text,
            key=key,
            category=category,
            importance=0.9 if always and sources else 0.5,
            sources=sources,
            finding=not sources,
        )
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
        sources, old = _said(run, quote) if quote else [], run.user.get([id]).get(id)
        if isinstance(old, Fact) and not old.finding and not sources:
            raise InvalidInputError("Only the user's words can change this fact. Give `quote`.")
        if not text:
            run.user.retract(id)
            return "Retracted."
        fact = run.user.revise(id, text, sources=sources)
        return f"Corrected [id {fact.id}]."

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
        asked = run.user.get([ledger_ids(run)[run.question.id]])
        edge = run.user.relate(subject, relation, object, sources=asked)
        return f"Recorded {describe.relation(edge)} [id {edge.id}]."

    @tool
    def explore_entity(name: str, runtime: Runtime, as_of: AsOf = None) -> str:
        """Show an entity's relations, and what has been said about it."""
        user, at = reading(runtime).user, as_of or None
        relations = [
            f"- since {r.since:%Y-%m-%d}: {describe.relation(r)} [id {r.id}]"
            for r in user.relations(entity=name, as_of=at)
        ]
        parts = [
            describe.profile(user.entity(name), OUTPUT_TOKENS // 6),
            listing(relations, OUTPUT_TOKENS // 2) or "It has no relations.",
        ]
        if said := user.mentions(name, as_of=at):
            clips = [Clip(kind="message", id=it.id, start=0, tokens=100) for it in said[:30]]
            parts.append(f"The latest of {len(said):,} mentions:")
            parts.append(listing([*user.render(clips, as_of=at).values()], OUTPUT_TOKENS // 4))
        return "\n".join(filter(None, parts))

    @tool
    def find_dependants(name: str, runtime: Runtime, as_of: AsOf = None) -> str:
        """List everything that would break without an entity, directly or not, and why."""
        affected = reading(runtime).user.impact(name, as_of=as_of or None)
        return describe.dependants(name, affected, OUTPUT_TOKENS)

    return [
        search_memory,
        save_fact,
        correct_memory,
        relate_entities,
        explore_entity,
        find_dependants,
    ]


def _said(run: Run, words: str) -> list[str]:
    """The id of the user's latest message that has these words."""
    wanted = " ".join(words.casefold().split())
    for message in reversed(run.messages):
        said = " ".join(text_of(message.content).casefold().split())
        if isinstance(message, HumanMessage) and wanted and wanted in said:
            return list(run.user.get([ledger_ids(run)[message.id]]))
    raise InvalidInputError("The user didn't say those words. Copy them exactly.")
