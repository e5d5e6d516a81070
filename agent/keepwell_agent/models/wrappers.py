"""Reaching the chat models inside `with_retry`, `with_fallbacks`, `with_config` and `bind`."""

from collections.abc import Callable
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.runnables import Runnable, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase

ChatModel = Runnable[LanguageModelInput, Any]
"""A chat model, bare or wrapped."""


def inner_models(model: ChatModel) -> list[Any]:
    """The bare models inside the wrappers: the one that is tried first, then its fallbacks."""
    if isinstance(model, RunnableWithFallbacks):
        return [inner for each in model.runnables for inner in inner_models(each)]
    if isinstance(model, RunnableBindingBase):
        return inner_models(model.bound)
    return [model]


def adapted(model: ChatModel, change: Callable[[Any], ChatModel]) -> ChatModel:
    """A copy of the wrappers, around what `change` makes of each bare model in them."""
    if isinstance(model, RunnableWithFallbacks):
        first, *others = (adapted(each, change) for each in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": others})
    if isinstance(model, RunnableBindingBase):
        return model.model_copy(update={"bound": adapted(model.bound, change)})
    return change(model)


def profile(model: Any) -> dict[str, Any]:
    """What LangChain knows of a bare model."""
    return dict(getattr(model, "profile", None) or {})


def is_a(model: Any, name: str) -> bool:
    """Whether a model is of the class with this name. The class's package may not be installed."""
    return any(each.__name__ == name for each in type(model).__mro__)
