"""Seeded property tests of the window's pure functions."""

from itertools import count

from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from keepwell_agent import Limits
from keepwell_agent.turn.repair import pair_calls
from keepwell_agent.window import batches, question_at, shorten, size, split
from support import assert_acceptable

TEXT = st.builds(
    lambda word, n: word * n,
    st.sampled_from(["word ", "京都", "{1:2}"]),
    st.sampled_from([1, 9, 900]),
)
LIMITS = st.builds(
    Limits, messages=st.integers(6, 30), tokens=st.integers(600, 4000), result=st.integers(50, 500)
)


@st.composite
def threads(draw):
    """Turns with rounds of parallel calls, up to a point at which the model is called."""
    ids, messages = map(str, count()), []
    for turn in range(draw(st.integers(1, 8))):
        if turn:
            messages.append(AIMessage(draw(TEXT), id=next(ids)))
        messages.append(HumanMessage(draw(TEXT), id=next(ids)))
        for width in draw(st.lists(st.integers(1, 4), max_size=6)):
            calls = [{"name": "look", "args": {}, "id": next(ids)} for _ in range(width)]
            messages.append(AIMessage("", tool_calls=calls, id=next(ids)))
            messages += [ToolMessage(draw(TEXT), tool_call_id=c["id"], id=next(ids)) for c in calls]
    return messages


@given(threads(), LIMITS, st.sampled_from([0.5, 1]))
def test_a_cut_loses_nothing_and_leaves_a_valid_window(thread, limits, share):
    leaving, staying = split(thread, limits, share)
    assert sorted(leaving + staying, key=lambda message: int(message.id)) == thread
    assert staying == [message for message in thread if message in staying]
    assert_acceptable(staying)
    assert isinstance(staying[0], HumanMessage)
    assert thread[question_at(thread)] in staying
    assert thread[-1] in staying
    assert len(staying) <= limits.messages


@given(threads(), LIMITS)
def test_the_window_fits_and_the_question_is_whole(thread, limits):
    window = shorten(split(thread, limits)[1], limits)
    assert sum(map(size, window)) <= limits.tokens
    question = thread[question_at(thread)]
    assert question in window or size(question) > limits.tokens / 2


@given(threads())
def test_a_thread_within_its_limits_is_left_alone(thread):
    limits = Limits(messages=len(thread), tokens=sum(map(size, thread)), result=10_000)
    assert split(thread, limits, 0.5) == ([], thread)
    assert shorten(thread, limits) == thread


@given(threads(), LIMITS)
def test_batches_cover_every_message(thread, limits):
    portions = list(batches(thread, limits))
    assert [m.id for portion in portions for m in portion] == [m.id for m in thread]
    assert max(sum(map(size, portion)) for portion in portions) <= 2 * limits.tokens


@given(threads(), st.randoms())
def test_any_damage_is_mended(thread, random):
    assert pair_calls(thread) == thread
    damaged = [message for message in thread if random.random() < 0.7]
    mended = pair_calls(damaged)
    assert_acceptable(mended)
    assert [m for m in mended if m.type != "tool"] == [m for m in damaged if m.type != "tool"]
