"""Making tools of plain functions whose first argument is the turn."""

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from types import NoneType
from typing import Annotated, Any, get_args, get_origin

from langchain_core.tools import BaseTool, tool
from langgraph.prebuilt import ToolRuntime
from pydantic.json_schema import SkipJsonSchema

from keepwell_agent.turn.repair import OURS
from keepwell_agent.turn.turn import Setup

_UNLISTED_NULL = Annotated[None, SkipJsonSchema()]
_schemas: dict[Callable[..., str], Any] = {}
"""Deriving the tools' schemas would take most of the time that building a graph does."""


def as_tool(function: Callable[..., str], setup: Setup) -> BaseTool:
    """The model sees the function's name, its docstring and its other arguments."""

    def run(runtime: ToolRuntime[Any, Any], **arguments: Any) -> tuple[str, str]:
        turn = setup.load(runtime.state)
        turn.call_id = runtime.tool_call_id
        with turn.running_a_tool():
            return function(turn, **arguments), OURS

    arguments = map(_without_null, arguments_of(function))
    declare(run, [inspect.signature(run).parameters["runtime"], *arguments])
    run.__doc__ = function.__doc__
    known = _schemas.get(function)
    made = tool(function.__name__, args_schema=known, response_format="content_and_artifact")(run)
    _schemas[function] = made.args_schema
    return made


def _without_null(argument: inspect.Parameter) -> inspect.Parameter:
    """An optional argument whose schema doesn't spell out null, which every request would pay for.

    A null is still taken.
    """
    if argument.default is not None or get_origin(argument.annotation) is not Annotated:
        return argument
    kind, *notes = get_args(argument.annotation)
    if NoneType not in get_args(kind):
        return argument
    kinds: Any = [_UNLISTED_NULL if each is NoneType else each for each in get_args(kind)]
    return argument.replace(annotation=Annotated[reduce(operator.or_, kinds), *notes])


def arguments_of(function: Callable[..., str]) -> list[inspect.Parameter]:
    """All but the turn."""
    return list(inspect.signature(function).parameters.values())[1:]


def declare(run: Any, parameters: Sequence[inspect.Parameter]) -> None:
    """Makes `run` seem to take these, for a library that derives a schema from a function."""
    run.__signature__ = inspect.signature(run).replace(parameters=parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
