"""What the model is shown of a turn: its prompt, and what is settled for that after each round.

A choice that is made for a result stays with it as a mark, so that each prompt begins with the
one before it.
"""

from collections.abc import Container, Sequence

from langchain_core.messages import AnyMessage, ToolMessage

from keepwell_agent import marks, prompts, window
from keepwell_agent.turn import bounds, repair
from keepwell_agent.turn.turn import Turn
from keepwell_agent.window import Limits, calls, excerpts
from keepwell_agent.window.messages import as_text
from keepwell_memory import Clip, Step, is_in_profile
from keepwell_memory.text import count_tokens, listing, text_of

REMINDERS_SHARE = 0.2
"""Of a question's room for notes, so much may come with a round, or twice if it is long."""


def prompt(turn: Turn, instructions: str, limits: Limits) -> list[AnyMessage]:
    """All that the model is sent. `limits` are lower than the turn's if it has refused a prompt."""
    profile, lines = turn.thread.render_for_reply(turn.recalled)
    visible = _visible(turn, limits)
    if limits == turn.setup.limits:
        notes = _kept_notes(turn, visible) | {turn.question.id: "\n".join(lines.values())}
    else:
        profile = listing(profile.splitlines(), limits.profile)
        notes = {turn.question.id: listing(list(lines.values()), limits.recall)}
    instructions = "\n".join([instructions, *(message.text for message in turn.system)])
    return prompts.for_reply(
        prompts.system(instructions, profile, turn.user.now()),
        prompts.for_earlier(turn.earlier, visible[0], limits),
        visible,
        notes,
        stop=bool(turn.bound_reached),
    )


def _visible(turn: Turn, limits: Limits) -> list[AnyMessage]:
    """The window as it is shown. If a summary has failed, that is only the part that fits."""
    room = turn.earlier.room_beside(limits)
    _, fitting = window.split(repair.pair_calls(turn.messages), room)
    return window.shorten(fitting, room)


def _kept_notes(turn: Turn, messages: Sequence[AnyMessage]) -> dict[str | None, str]:
    """By a message's id, the notes that came with it: with a result, or an earlier question."""
    return {
        message.id: _rendered(turn, clips)
        for message in messages
        if message.id != turn.question.id and (clips := marks.read(message).get("notes"))
    }


def _rendered(turn: Turn, clips: Sequence[Clip]) -> str:
    return "\n".join(turn.thread.render_for_reply(clips)[1].values())


def settle_round(turn: Turn) -> None:
    """After a round of calls: chooses excerpts, recalls for it, and warns of a bound."""
    messages, limits = turn.messages, turn.setup.limits
    question = window.question_at(messages)
    reply = window.reply_at(messages)
    results = [n for n in range(reply or 0, len(messages)) if messages[n].type == "tool"]
    if reply is None or reply < question or not results:
        return
    for position in results:
        messages[position] = _with_parts(messages[: position + 1], limits)
    if "notes" not in marks.read(messages[question]):
        # Dropping a question's notes later would mean paying for all of this turn again.
        clips = [clip for clip in turn.recalled if not is_in_profile(clip)]
        messages[question] = _with_notes(turn, messages[question], clips)
    last = results[-1]
    if clips := _reminders(turn, messages[reply:]):
        messages[last] = _with_notes(turn, messages[last], clips)
    if warning := bounds.warning(messages, turn.steps, limits):
        messages[last] = marks.add(messages[last], warning=warning)


def _with_parts(messages: Sequence[AnyMessage], limits: Limits) -> AnyMessage:
    """The last of the messages, a result, with the parts chosen that are to be shown of it."""
    result = messages[-1]
    assert isinstance(result, ToolMessage)
    if count_tokens(text_of(result.content)) <= limits.result:
        return result
    parts = excerpts.parts_of(result, excerpts.about(messages), limits.result)
    return marks.add(result, parts=[list(part) for part in parts])


def _with_notes(turn: Turn, message: AnyMessage, clips: list[Clip]) -> AnyMessage:
    lines = turn.thread.render(clips)  # That also notes them, so that forgetting reaches here.
    return marks.add(message, notes=clips, notes_tokens=count_tokens("\n".join(lines.values())))


def _reminders(turn: Turn, step: Sequence[AnyMessage]) -> list[Clip]:
    """What memory has that plainly bears on a reply and its results, and the prompt lacks."""
    limits = turn.setup.limits
    if all(message.name in turn.setup.memory_tools for message in step if message.type == "tool"):
        return []
    shown = window.shorten(window.staying(turn.messages, turn.earlier, limits), limits)
    known = [as_text(shown), *turn.earlier.lines(limits)]
    cue = as_text(shown[-len(step) :])
    least = int(limits.recall * REMINDERS_SHARE)
    return turn.thread.reminders(
        cue,
        prompt="\n".join(known),
        budget=min(max(least, count_tokens(cue) // 5), 2 * least),
        where=turn.context.where,
        exclude=[message.id for message in turn.stored(step)],
        shown=[*turn.recalled, *marks.notes(shown)],
        steps=_steps(shown[-len(step) :], turn.setup.memory_tools),
    )


def _steps(round: Sequence[AnyMessage], memory_tools: Container[str]) -> list[Step]:
    """A reply's calls to the app's tools, each with its result."""
    made = {call["id"]: calls.written(call) for m in round for call in window.calls_of(m)}
    results = (m for m in round if isinstance(m, ToolMessage) and m.name not in memory_tools)
    return [
        Step(made.get(result.tool_call_id, ""), text_of(result.content), result.status == "error")
        for result in results
    ]
