"""Making LangChain tools of plain functions whose first argument is the turn."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, tool
from langgraph.prebuilt import ToolRuntime

from keepwell_agent.turn.repair import OURS
from keepwell_agent.turn.turn import Setup


def as_tool(function: Callable[..., str], setup: Setup) -> BaseTool:
    """The model sees the function's name, its docstring and its other arguments."""

    def run(runtime: ToolRuntime[Any, Any], **arguments: Any) -> tuple[str, str]:
        turn = setup.load(runtime.state)
        with turn.noting_reads():
            return function(turn, **arguments), OURS

    runtime = inspect.signature(run).parameters["runtime"]
    parameters = [runtime, *list(inspect.signature(function).parameters.values())[1:]]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    run.__doc__ = function.__doc__
    return tool(function.__name__, response_format="content_and_artifact")(run)
