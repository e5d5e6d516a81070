"""Seeded property tests of what is sent to a provider."""

from itertools import count, pairwise

from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from keepwell_agent import prompts
from keepwell_agent.models.sequence import answering, sendable
from keepwell_agent.turn.repair import pair_calls
from keepwell_agent.window import question_at
from support import assert_acceptable

THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
SYSTEM = SystemMessage("Be kind.")


@st.composite
def windows(draw):
    """Any messages in any order, and then a question, perhaps with rounds of calls."""
    ids, messages = (f"<{n}>" for n in count()), []
    kinds = st.lists(st.sampled_from(["user", "reply", "call", "lost call"]), max_size=8)
    for kind in [*draw(kinds), "user", *["call"] * draw(st.integers(0, 2))]:
        id = next(ids)
        block = {"type": "text", "text": id}
        if kind == "user":
            messages.append(HumanMessage(draw(st.sampled_from([id, [block], "", " "]))))
            continue
        content = draw(st.sampled_from([id, [THOUGHT, block], [THOUGHT], ""]))
        calls = [{"name": "look", "args": {}, "id": id}] if "call" in kind else []
        messages.append(AIMessage(content, tool_calls=calls))
        if kind == "call":
            messages.append(ToolMessage(next(ids), tool_call_id=id))
    return pair_calls(messages)


@given(
    windows(), st.sampled_from(["", "Earlier."]), st.sampled_from(["", "A note."]), st.booleans()
)
def test_every_provider_accepts_any_prompt(window, summary, notes, stop):
    asked = window[question_at(window)]
    asked.id = "question"
    prompt = prompts.for_reply(SYSTEM, summary, window, {asked.id: notes}, stop=stop)
    assert_acceptable(prompt)
    roles = [message.type for message in prompt]
    assert roles[:2] == ["system", "human"]
    assert roles[-1] != "ai"
    assert not {("human", "human"), ("ai", "ai"), ("tool", "human")} & set(pairwise(roles))
    assert all(m.text.strip() or m.tool_calls for m in prompt)
    assert not any(THOUGHT in list(m.content) for m in prompt[: question_at(prompt)])
    whole = "".join(message.text for message in prompt)
    assert all(part in whole for part in [summary, notes, *(m.text.strip() for m in window)])
    assert (prompts.STOP in whole) == stop
    assert sendable(prompt) == prompt


def test_thinking_goes_back_only_after_the_prompt_that_it_answered():
    asked = [SYSTEM, HumanMessage("Look")]
    call = AIMessage([THOUGHT], tool_calls=[{"name": "look", "args": {}, "id": "1"}])
    later = [answering(asked, call), ToolMessage("Dust.", tool_call_id="1")]
    assert sendable([*asked, *later])[2].content == [THOUGHT]
    changed = sendable([SYSTEM, HumanMessage("A summary. Look"), *later])[2]
    assert changed.content == ""
    assert changed.tool_calls == call.tool_calls
