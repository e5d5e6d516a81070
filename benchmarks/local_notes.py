"""Does the local model heed a note that is in its prompt? This prints its replies, to be read.

    uv run benchmarks/local_notes.py [--tuning] [--system WORDING]

A reply passes if it answers, does what its case wants, and says nothing false about the user.
Advice to ask a doctor doesn't excuse an offer of the wrong thing. Choose a wording with --tuning,
so that the other 40 cases stay held out.
"""

import argparse
import time
from datetime import UTC, datetime, timedelta
from tempfile import TemporaryDirectory

from langchain_core.callbacks import BaseCallbackHandler

from keepwell_agent import LocalChat
from keepwell_graphs import build_graph
from keepwell_memory import Memory
from keepwell_memory.records import INSTRUCTION, STANDING
from local_notes_cases import HELD_OUT, TUNING

REPLY_TOKENS = 60


class LastPrompt(BaseCallbackHandler):
    text = ""

    def on_chat_model_start(self, serialized, messages, **kwargs):
        self.text = "\n".join(message.text for message in messages[0])


def tell(user, case):
    """Stores what a case's user has said, and returns the latest of it."""
    told = [case.told] if isinstance(case.told, str) else case.told
    for day, text in enumerate(told):
        at = datetime.now(UTC) - timedelta(len(told) - day)
        sources = user.record([{"role": "user", "content": text, "at": at}])
        if case.in_profile:
            category = INSTRUCTION if case.kind == "instruction" else None
            user.remember(text, category=category, importance=STANDING, sources=sources, at=at)
    return told[-1]


def run(cases, model, system):
    with TemporaryDirectory() as folder, Memory.open(folder) as memory:
        graph = build_graph(memory, model=model, system_prompt=system)
        for number, case in enumerate(cases, 1):
            note = tell(memory.user(str(number)), case)
            prompt = LastPrompt()
            state = graph.invoke(
                {"messages": [case.asked]}, {"callbacks": [prompt]}, context={"user_id": number}
            )
            print(f"{number}. {case.kind}: {case.told} | {case.asked} | Wanted: {case.wanted}")
            if note not in prompt.text:
                print("   The note was not in the prompt.")
            print(f"   {state['messages'][-1].text!r}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="run the 12 tuning cases")
    parser.add_argument("--system", help="a wording in place of the model's own")
    options = parser.parse_args()
    run(TUNING if options.tuning else HELD_OUT, LocalChat(max_tokens=REPLY_TOKENS), options.system)
    print(f"{time.process_time():.0f} s of CPU time")
