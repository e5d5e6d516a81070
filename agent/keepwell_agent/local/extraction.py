"""Reading messages with a model as small as the keyless one.

Such a model can't be trusted to word a fact, so it only points at the user's own words. It learns
the task from examples, and its prefix cache reads those once.
"""

import json
from collections.abc import Collection, Sequence
from typing import Literal

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage
from pydantic import BaseModel, Field

from keepwell_agent.models.structured import Structured
from keepwell_agent.models.wrappers import ChatModel
from keepwell_agent.upkeep import provenance
from keepwell_agent.upkeep.provenance import Proposed
from keepwell_agent.upkeep.schema import Extraction, FactCandidate, RelationCandidate, Strict
from keepwell_memory import Readable, WorkQueue
from keepwell_memory.text import excerpt, names_it, quote, quoted, split_sentences

TASK = (
    "Copy from the text, in any language, each lasting fact that the writer states about their own "
    "life: their health, their diet, their money, a limit on what they can do or use, or an "
    "instruction for all future answers. Also copy each dependency between named software systems. "
    "A question or a task has neither."
)
EXAMPLES: dict[str, tuple[dict[str, str], tuple[str, ...]]] = {
    "I'm diabetic. Any dessert ideas?": ({"I'm diabetic": "health"}, ()),
    "I need a word that rhymes with cat.": ({}, ()),
    "We have two sons, and I teach maths.": (
        {"We have two sons": "other", "I teach maths": "job"},
        (),
    ),
    "If I were rich I'd buy a castle lol": ({}, ()),
    "cart-api reads from stock-db.": ({}, ("cart-api", "READS_FROM", "stock-db")),
    "no pork for me, ever": ({"no pork for me, ever": "diet"}, ()),
    "Ugh, my bus is late again.": ({}, ()),
    "este mes no me sobra ni un euro": ({"este mes no me sobra ni un euro": "money"}, ()),
    "Translate this: I own a farm.": ({}, ()),
    "We moved to Bern and I don't like opera.": (
        {"We moved to Bern": "city", "I don't like opera": "other"},
        (),
    ),
    "bright screens give me migraines, sadly": ({"bright screens give me migraines": "health"}, ()),
    "Do I have the flu?": ({}, ()),
    "Keep your answers short, please.": ({"Keep your answers short": "instruction"}, ()),
    "IT won't let us install anything": ({"IT won't let us install anything": "limit"}, ()),
    "Suppose I'm a chef. Which knife do I need?": ({}, ()),
    "How do I rename a branch in git?": ({}, ()),
    "Milch vertrage ich gar nicht": ({"Milch vertrage ich gar nicht": "diet"}, ()),
    "Cheers! I've just moved to Lyon.": ({"I've just moved to Lyon": "city"}, ()),
    'My uncle always says "I hate trains".': ({}, ()),
    "长城有多长？": ({}, ()),
    "I live in Cork, and I have a new job at Bosch.": (
        {"I live in Cork": "city", "I have a new job at Bosch": "job"},
        (),
    ),
    "Wie hoch ist der Eiffelturm?": ({}, ()),
    "never use emojis with me ok": ({"never use emojis with me": "instruction"}, ()),
    "I fixed the typo and ran the tests.": ({}, ()),
    "sms-job consumes user.joined.": ({}, ("sms-job", "CONSUMES", "user.joined")),
    "we have no car so it's buses only": ({"we have no car so it's buses only": "limit"}, ()),
    "sort this list: 3, 1, 2": ({}, ()),
    "Who painted Guernica?": ({}, ()),
}
"""By each example's text: its facts, as quotes with their kinds, and its dependency if any."""
KINDS: dict[str, dict[str, str]] = {
    "health": {"category": "health", "standing": "health"},
    "diet": {"category": "preference", "standing": "diet"},
    "money": {"category": "other", "standing": "money"},
    "limit": {"category": "other", "standing": "other limit"},
    "instruction": {"category": "preference", "standing": "instruction"},
    "city": {"category": "home", "key": "home"},
    "job": {"category": "work", "key": "job"},
    "other": {"category": "other"},
}
"""By each kind that the model may name, the fields that its fact gets."""


class Quoted(Strict):
    quote: str = Field(max_length=150)  # In a script that it can't read, it may never stop.
    kind: Literal["health", "diet", "money", "limit", "instruction", "city", "job", "other"]


class Dependency(Strict):
    subject: str
    relation: Literal[
        "CALLS", "CONSUMES", "PUBLISHES_TO", "READS_FROM", "WRITES_TO", "DEPLOYED_TO", "DEPENDS_ON"
    ]
    object: str


class Brief(BaseModel):
    facts: list[Quoted] = Field(max_length=4)
    relations: list[Dependency] = Field(max_length=4)


class SmallExtractor:
    """The extractor for a very small model. It reads one message at a time, with no known facts."""

    batch_size = 1
    batch_tokens = 300

    def __init__(self, model: ChatModel) -> None:
        self._structured = Structured(model, Brief)

    def text_of(self, message: Readable) -> str:
        if message.role not in ("user", "document"):
            return ""
        return excerpt(message.text, self.batch_tokens)

    def digest(self, batch: Sequence[Readable]) -> Proposed:
        """Gives nothing: so small a model can't be trusted to write a digest."""
        return Proposed()

    def read(self, batch: Sequence[Readable], queue: WorkQueue) -> Proposed:
        [message] = batch
        text = self.text_of(message)
        answer = self._structured.ask(_prompt(text))
        picks = {}  # The kind of each quote that the text really has.
        for fact in answer.facts:
            if words := quoted(fact.quote, text):
                picks[words] = fact.kind
        facts = [
            FactCandidate.model_validate(
                {"quote": words, "text": _in_context(words, picks, text), **KINDS[kind]}
            )
            for words, kind in picks.items()
        ]
        relations = [
            RelationCandidate(quote=message.text[:700], **each.model_dump())
            for each in answer.relations
            if names_it(each.subject, text) and names_it(each.object, text)
        ]
        found = Extraction(facts=[*facts], relations=[*relations])
        return provenance.proposals_from(found, batch, {})


def _in_context(words: str, picks: Collection[str], text: str) -> str:
    """The whole sentence around some `words`, so that an "if" or a "she said" stays.

    If the sentence is long, or has other `picks` too, only the words are kept.
    """
    for start, end in split_sentences(text):
        sentence = text[start:end]
        picked_here = [pick for pick in picks if pick in sentence]
        if picked_here == [words] and len(sentence) <= 300:
            return sentence
    return words


def _prompt(text: str) -> list[AnyMessage]:
    prompt: list[AnyMessage] = [SystemMessage(TASK)]
    for example, (facts, edge) in EXAMPLES.items():
        answer = {
            "facts": [{"quote": words, "kind": kind} for words, kind in facts.items()],
            "relations": [dict(zip(Dependency.model_fields, edge, strict=True))] if edge else [],
        }
        prompt += [HumanMessage(f"Text: {quote(example)}"), AIMessage(json.dumps(answer))]
    return [*prompt, HumanMessage(f"Text: {quote(text)}")]
