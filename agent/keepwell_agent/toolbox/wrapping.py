"""Making tools of plain functions whose first argument is the turn."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.tools import BaseTool, tool
from langgraph.prebuilt import ToolRuntime

from keepwell_agent.turn.repair import OURS
from keepwell_agent.turn.turn import Setup


def as_tool(function: Callable[..., str], setup: Setup) -> BaseTool:
    """The model sees the function's name, its docstring and its other arguments."""

    def run(runtime: ToolRuntime[Any, Any], **arguments: Any) -> tuple[str, str]:
        turn = setup.load(runtime.state)
        turn.call_id = runtime.tool_call_id
        with turn.running_a_tool():
            return function(turn, **arguments), OURS

    declare(run, [inspect.signature(run).parameters["runtime"], *arguments_of(function)])
    run.__doc__ = function.__doc__
    return tool(function.__name__, response_format="content_and_artifact")(run)


def arguments_of(function: Callable[..., str]) -> list[inspect.Parameter]:
    """All but the turn."""
    return list(inspect.signature(function).parameters.values())[1:]


def declare(run: Any, parameters: Sequence[inspect.Parameter]) -> None:
    """Makes `run` seem to take these, for a library that derives a schema from a function."""
    run.__signature__ = inspect.signature(run).replace(parameters=parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
