"""Cache marks: where they go, and that each request reads what the one before it wrote."""

from copy import deepcopy
from itertools import pairwise

import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from keepwell_agent.middleware import MemoryMiddleware
from keepwell_agent.models import names
from keepwell_agent.models.compatible import SendsBack
from keepwell_agent.models.dialects import for_provider, has_one
from keepwell_agent.models.mark_limit import within_mark_limit
from keepwell_agent.models.markers import NO_OUTPUT
from keepwell_graphs import build_graph
from providers import Provider, marks_in, without_marks
from support import said

CLAUDE = "claude-sonnet-5-5"
AT_BEDROCK = f"us.anthropic.{CLAUDE}"
AT_OPENROUTER = "anthropic/claude-sonnet-5.5"
OPENROUTER = {"base_url": "https://openrouter.ai/api/v1", "api_key": "none"}
MARK = {"cache_control": {"type": "ephemeral"}}
TEXT = {"type": "text", "text": "A chart."}
IMAGE = {"type": "image", "base64": "aGk=", "mime_type": "image/png"}
SYSTEM = SystemMessage("Be brief.")


def stand_in(name, **fields):
    """A model of a package that the project doesn't depend on."""
    return type(name, (), fields)()


def bedrock(name, model_id=AT_BEDROCK, **fields):
    defaults = {"base_model_id": None, "beta_use_converse_api": False}
    return stand_in(name, model_id=model_id, **defaults | fields)


MODELS = {
    "anthropic": ChatAnthropic(model=CLAUDE, api_key="none"),
    "gpt": SendsBack(model="gpt-5.6", api_key="none", use_responses_api=True),
    "ChatOpenAI at OpenRouter": ChatOpenAI(model=AT_OPENROUTER, **OPENROUTER),
    "SendsBack at OpenRouter": SendsBack(model=AT_OPENROUTER, **OPENROUTER),
    "openrouter": stand_in("ChatOpenRouter", model_name=AT_OPENROUTER),
    "vertex": stand_in("ChatAnthropicVertex"),
    "converse": bedrock("ChatBedrockConverse"),
    "bedrock": bedrock("ChatBedrock"),
    "bedrock by converse": bedrock("ChatBedrock", beta_use_converse_api=True),
}
every_model = pytest.mark.parametrize("name", MODELS)


def parts(request):
    """A request's system message, if that is apart, and its other messages."""
    return [request.get("system"), *(request.get("messages") or request["input"])]


def sent(name, prompt):
    """The messages as the model's class sends them, or as a stand-in is given them."""
    model = MODELS[name]
    messages = for_provider(model, prompt)
    if hasattr(model, "_get_request_payload"):
        return parts(model._get_request_payload(messages))
    return [[_unwrapped(message), message.additional_kwargs] for message in messages]


def _unwrapped(message):
    """ChatBedrock makes the same `tool_result` block of a string as its marker does."""
    if message.type == "tool" and isinstance(message.content, str):
        block = {"type": "tool_result", "content": message.content}
        return [{**block, "tool_use_id": message.tool_call_id}]
    return message.content


def marked(messages):
    return [n for n, message in enumerate(messages) if marks_in(message)]


def places(prompt, name="anthropic"):
    return marked([message.content for message in for_provider(MODELS[name], prompt)])


def round_of(step, *results):
    calls = [{"name": "read", "args": {}, "id": f"c{step}x{n}"} for n in range(len(results))]
    answers = zip(results, calls, strict=True)
    return [
        AIMessage("", tool_calls=calls),
        *(ToolMessage(result, tool_call_id=call["id"]) for result, call in answers),
    ]


def assert_reads(earlier, later):
    """The later request begins with the earlier one, and repeats that one's last mark."""
    assert without_marks(later[: len(earlier)]) == without_marks(earlier)
    assert marked(earlier)[-1] in marked(later)
    assert len(marks_in(later)) <= 4


@every_model
@pytest.mark.parametrize(
    "results",
    [["Done."], [""], [" \n"], [[]], [["One.", "Two."]], [[TEXT, TEXT]], ["Done."] * 30],
    ids=["text", "empty", "blank", "no blocks", "strings", "blocks", "parallel"],
)
def test_each_step_is_marked_to_its_end_and_read_by_the_next(name, results):
    prompt = [SYSTEM, HumanMessage("Hi"), AIMessage("Hello."), HumanMessage("Go on.")]
    requests = [sent(name, prompt)]
    for step in range(4):
        prompt += round_of(step, *results)
        requests.append(sent(name, prompt))
    requests.append(sent(name, [*prompt, AIMessage("That's all."), HumanMessage("Thanks.")]))
    for earlier, later in pairwise(requests):
        assert marks_in(earlier[-1])
        assert_reads(earlier, later)


@every_model
@pytest.mark.parametrize("content", [[TEXT, IMAGE], [IMAGE, TEXT], [IMAGE]], ids=str)
def test_images_leave_a_prefix_to_read(name, content):
    prompt = [SYSTEM, HumanMessage(content)]
    requests = [sent(name, prompt)]
    for step, result in enumerate([content, content, "Done."]):
        prompt += round_of(step, result)
        before = deepcopy(prompt)
        requests.append(sent(name, prompt))
        assert prompt == before
    for earlier, later in pairwise(requests):
        assert_reads(earlier, later)
    if name in ("anthropic", "vertex", "converse"):
        assert all(marks_in(request[-1]) for request in requests[1:])


@every_model
def test_a_turn_with_no_calls_is_read_up_to_its_question(name):
    thread, requests = [SYSTEM], []
    for n in range(4):
        requests.append(sent(name, [*thread, HumanMessage(f"Notes.\nQuestion {n}")]))
        thread += [HumanMessage(f"Question {n}"), AIMessage("Noted.")]
    for earlier, later in pairwise(requests):
        assert_reads(earlier[:-1], later)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("openrouter", [{"type": "text", "text": NO_OUTPUT, **MARK}]),
        ("converse", [{"type": "text", "text": NO_OUTPUT}, {"cachePoint": {"type": "default"}}]),
        ("bedrock", [{"type": "tool_result", "content": NO_OUTPUT, "tool_use_id": "c0x0", **MARK}]),
    ],
)
def test_a_results_mark_has_the_form_that_its_class_sends_on(name, expected):
    prompt = [SYSTEM, HumanMessage("Hi"), *round_of(0, "")]
    assert for_provider(MODELS[name], prompt)[-1].content == expected


def test_a_function_calls_output_carries_a_breakpoint():
    output = sent("gpt", [SYSTEM, HumanMessage("Hi"), *round_of(0, "Done.")])[-1]["output"]
    mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    assert output == [{"type": "input_text", "text": "Done.", **mark}]


def test_a_result_that_openai_gets_as_json_has_no_mark_in_its_text():
    result = [TEXT, {"type": "json", "json": {}}]
    assert places([SYSTEM, HumanMessage("Hi"), *round_of(0, result)], "gpt") == [0, 1]


def test_a_result_for_claudes_own_code_has_no_mark():
    call, result = round_of(0, "Done.")
    caller = {"type": "code_execution_20260120", "tool_id": "s"}
    call.content = [{"type": "tool_use", "id": "c0x0", "name": "read", "caller": caller}]
    assert places([SYSTEM, HumanMessage("Hi"), call, result]) == [0, 1]


@pytest.mark.parametrize(
    ("own", "expected"), [(1, [0, 2, 5, 7]), (2, [0, 5, 7]), (3, [0, 7]), (4, [0])]
)
def test_the_apps_own_marks_count(own, expected):
    turns = [HumanMessage("Hi"), AIMessage("Hello."), HumanMessage("Go on.")]
    steps = [*round_of(0, "Text that says cache_control."), *round_of(1, "Done.")]
    assert places([SystemMessage([TEXT | MARK] * own), *turns, *steps]) == expected


@pytest.mark.parametrize(
    "model",
    [
        ChatOpenAI(model="gpt-5.4-mini", api_key="none"),
        ChatOpenAI(model="google/gemini-3.5-flash", **OPENROUTER),
        ChatOpenAI(model=AT_OPENROUTER, base_url="http://localhost:8080/v1", api_key="none"),
        stand_in("ChatOpenRouter", model_name="mistralai/mistral-large"),
        bedrock("ChatBedrockConverse", "us.amazon.nova-pro-v1:0"),
        bedrock("ChatBedrockConverse", "anthropic.claude-3-haiku-20240307-v1:0"),
        bedrock("ChatBedrock", "meta.llama3-70b-instruct-v1:0"),
    ],
    ids=lambda model: getattr(model, "model_name", None) or model.model_id,
)
def test_other_models_get_the_prompt_as_it_is(model):
    prompt = [SYSTEM, HumanMessage("Hi"), *round_of(0, "")]
    assert not has_one(model)
    assert for_provider(model, prompt) == prompt


def test_an_inference_profile_is_known_by_its_base_model():
    profile = "arn:aws:bedrock:us-east-1:1:application-inference-profile/a"
    assert has_one(bedrock("ChatBedrockConverse", profile, base_model_id=f"anthropic.{CLAUDE}"))


@tool
def read(page: int) -> str:
    """Reads a page of the book."""
    return f"Turn to page {page + 1}" if page < 4 else "The end."


def served(server, name):
    if name == CLAUDE:
        return ChatAnthropic(model=name, base_url=server.root, api_key="none")
    return SendsBack(model=name, base_url=server.url, api_key="none", use_responses_api=True)


def loop_of(graph, server):
    """The requests of a turn that reads four pages, after two turns with no calls."""
    for text in ("Hi", "What am I allergic to?", "Read the book."):
        server.requests.clear()
        config = {"configurable": {"thread_id": "t"}}
        state = graph.invoke({"messages": [said(text)]}, config, context={"user_id": "ana"})
    assert server.refusals == []
    assert len(server.requests) == 5
    assert not marks_in([message.model_dump() for message in state["messages"]])
    return server.requests


@pytest.mark.parametrize("way", ["graph", "middleware"])
@pytest.mark.parametrize("name", [CLAUDE, "gpt-5.6"])
def test_each_step_of_a_loop_reads_what_the_last_one_wrote(memory, ana, name, way):
    ana.record([said("I'm allergic to shellfish.", thread="old")])
    with Provider() as server:
        model, saver = served(server, name), InMemorySaver()
        if way == "graph":
            graph = build_graph(memory, model=model, tools=[read], checkpointer=saver)
        else:
            middleware = [MemoryMiddleware(memory, model=model)]
            graph = create_agent(model, [read], middleware=middleware, checkpointer=saver)
        requests = loop_of(graph, server)
    for earlier, later in pairwise(requests):
        assert earlier["tools"] == later["tools"]
        assert marks_in(parts(earlier)[-1])
        assert_reads(parts(earlier), parts(later))


@pytest.mark.parametrize("system_prompt", [None, "Be brief."])
@pytest.mark.parametrize("ttl", ["5m", "1h"])
@pytest.mark.parametrize("theirs_first", [True, False])
def test_langchains_caching_middleware_shares_the_limit(memory, theirs_first, ttl, system_prompt):
    with Provider() as server:
        model = within_mark_limit(served(server, CLAUDE))
        middleware = [MemoryMiddleware(memory, model=model)]
        middleware.insert(0 if theirs_first else 1, AnthropicPromptCachingMiddleware(ttl=ttl))
        graph = create_agent(
            model,
            [read],
            system_prompt=system_prompt,
            middleware=middleware,
            checkpointer=InMemorySaver(),
        )
        requests = loop_of(graph, server)
    for earlier, later in pairwise(requests):
        assert earlier["cache_control"]["ttl"] == ttl
        before = parts(earlier)
        assert without_marks(parts(later)[: len(before)]) == without_marks(before)
        assert marked(parts(later))[-1] == len(before) - 1


def test_a_limited_model_can_be_renamed_and_leaves_the_original_alone():
    original = MODELS["anthropic"]
    renamed = names.for_run("claude-haiku-4-5", within_mark_limit(original))
    prompt = [HumanMessage([TEXT | MARK for _ in range(5)])]
    request = renamed._get_request_payload(prompt)
    assert (request["model"], len(marks_in(request))) == ("claude-haiku-4-5", 4)
    request = original._get_request_payload(prompt)
    assert (request["model"], len(marks_in(request))) == (CLAUDE, 5)
