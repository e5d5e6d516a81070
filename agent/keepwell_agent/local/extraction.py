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
    "Copy each statement from the text, in any language, and name its kind. A question or a task "
    "is a request. What is over in a day is passing. An instruction is for all future answers. "
    "Also copy each dependency between named software systems."
)
EXAMPLES: dict[str, dict[str, str]] = {
    "I'm diabetic. Any dessert ideas?": {"I'm diabetic": "health", "Any dessert ideas?": "request"},
    "We have two sons, and I teach maths.": {
        "We have two sons": "family",
        "I teach maths": "own job",
    },
    "If I were rich I'd buy a castle": {"If I were rich I'd buy a castle": "hypothetical"},
    "cart-api reads from stock-db.": {"cart-api reads from stock-db": "software"},
    "no pork for me, ever": {"no pork for me, ever": "diet"},
    "Ugh, my bus is late again.": {"my bus is late again": "passing"},
    "My dad is a plumber in Perth.": {"My dad is a plumber in Perth": "family"},
    "este mes no me sobra ni un euro": {"este mes no me sobra ni un euro": "money"},
    "Translate this: I own a farm.": {"Translate this: I own a farm": "request"},
    "We moved to Bern last month and I don't like opera.": {
        "We moved to Bern last month": "own city",
        "I don't like opera": "likes",
    },
    "I ride a Vespa and study Greek.": {"I ride a Vespa": "own life", "study Greek": "own life"},
    "Do I have the flu?": {"Do I have the flu?": "request"},
    "Keep your answers short, please.": {"Keep your answers short": "instruction"},
    "yeah right, and I'm Batman": {"yeah right, and I'm Batman": "joke"},
    "IT won't let us install anything": {"IT won't let us install anything": "limit"},
    "pdf-job no longer calls font-api.": {"pdf-job no longer calls font-api": "other"},
    "Milch vertrage ich gar nicht": {"Milch vertrage ich gar nicht": "diet"},
    "Cheers! I've a new job at Bosch.": {"I've a new job at Bosch": "own job"},
    "长城有多长？": {"长城有多长？": "request"},
    "I'm in Oslo this week, and worn out": {"I'm in Oslo this week, and worn out": "passing"},
    "sms-job consumes user.joined.": {"sms-job consumes user.joined": "software"},
    "bright screens give me migraines, sadly": {"bright screens give me migraines": "health"},
    "we have no car so it's buses only": {"we have no car so it's buses only": "limit"},
    "Suppose I'm a chef. Which knife?": {
        "Suppose I'm a chef": "hypothetical",
        "Which knife?": "request",
    },
}
"""By each example's text, its statements with their kinds."""
EXAMPLE_EDGES = {
    "cart-api reads from stock-db.": ("cart-api", "READS_FROM", "stock-db"),
    "sms-job consumes user.joined.": ("sms-job", "CONSUMES", "user.joined"),
}
KEPT: dict[str, dict[str, str]] = {
    "health": {"category": "health", "standing": "health"},
    "diet": {"category": "preference", "standing": "diet"},
    "money": {"category": "other", "standing": "money"},
    "limit": {"category": "other", "standing": "other limit"},
    "instruction": {"category": "preference", "standing": "instruction"},
    "own city": {"category": "home"},
    "own job": {"category": "work"},
    "own life": {"category": "other"},
    "family": {"category": "family"},
    "likes": {"category": "preference"},
}
"""By each kind of statement that is a fact, the fields that its fact gets.

None gets a key, since a kind is a guess: "I work nights" must not end "I am a nurse".
"""


class Quoted(Strict):
    quote: str = Field(max_length=150)  # In a script that it can't read, it may never stop.
    # The model copies a question or a joke even when told not to, so those have kinds too.
    kind: Literal[
        "health",
        "diet",
        "money",
        "limit",
        "instruction",
        "own city",
        "own job",
        "own life",
        "family",
        "likes",
        "software",
        "request",
        "hypothetical",
        "joke",
        "passing",
        "other",
    ]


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
        picks = {}  # The kind of each fact whose quote the text really has.
        for fact in answer.facts:
            if fact.kind in KEPT and (words := quoted(fact.quote, text)):
                picks[words] = fact.kind
        facts = [
            FactCandidate.model_validate(
                {"quote": words, "text": _in_context(words, picks, text), **KEPT[kind]}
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
    for example, facts in EXAMPLES.items():
        edge = EXAMPLE_EDGES.get(example)
        answer = {
            "facts": [{"quote": words, "kind": kind} for words, kind in facts.items()],
            "relations": [dict(zip(Dependency.model_fields, edge, strict=True))] if edge else [],
        }
        prompt.append(HumanMessage(f"Text: {quote(example)}"))
        prompt.append(AIMessage(json.dumps(answer, ensure_ascii=False)))
    return [*prompt, HumanMessage(f"Text: {quote(text)}")]
