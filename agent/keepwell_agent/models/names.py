"""From a name such as `anthropic:claude-sonnet-5` to LangChain's class for it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import ValidationError

from keepwell_agent.errors import RefusedError
from keepwell_agent.models.dialects import NEW_GPT
from keepwell_agent.models.wrappers import ChatModel, adapted, inner_models, profile
from keepwell_memory import SetupError

OPENAI = "https://api.openai.com/v1"
TIMEOUT = 120
OLLAMA_ASKED = 8_192
"""The context that Ollama is asked for. In its own default, the tools would take a third."""
EXTRAS = {
    "anthropic": "anthropic",
    "deepseek": "deepseek",
    "google_genai": "google",
    "ollama": "ollama",
}
SET_UP_BY = {
    "anthropic": ["ANTHROPIC_API_KEY"],
    "deepseek": ["DEEPSEEK_API_KEY"],
    "google_genai": ["GOOGLE_API_KEY", "GEMINI_API_KEY"],
    "ollama": ["OLLAMA_HOST"],
    "openai": ["OPENAI_API_KEY", "OPENAI_BASE_URL"],
}
"""A run may name another provider than the app's only if one of its variables is set."""

_RESPONSES = {"use_responses_api": True, "store": False}


def split(name: str) -> tuple[str | None, str]:
    """The provider, if there is one, and the model. In `llama3:8b` there is none."""
    provider, colon, model = name.partition(":")
    return (provider, model) if colon and provider in _providers() else (None, name)


def chat_model(
    name: str,
    *,
    timeout: float = TIMEOUT,
    context_tokens: int | None = None,
    base_url: str | None = None,
    api_key: str | None = None,
) -> BaseChatModel:
    """The model of that name. Each provider's class finds its key in the environment.

    Args:
        name: `provider:model`, or a model at OpenAI or at the compatible endpoint.
        timeout: The seconds to wait for a call.
        context_tokens: How much it takes, in place of what its profile says.
        base_url, api_key: In place of OPENAI_BASE_URL and OPENAI_API_KEY.
    """
    provider, name = split(name)
    model: BaseChatModel
    provider = provider or "openai"
    with explained(provider):
        if provider == "openai":
            model = _openai(name, timeout, base_url, api_key)
        elif provider == "deepseek":
            from keepwell_agent.models.deepseek import DeepSeek

            model = DeepSeek(model=name, timeout=timeout, max_retries=2)
        else:
            from langchain.chat_models import init_chat_model

            options: dict[str, Any] = {"timeout": timeout, "max_retries": 2}
            if provider == "ollama":
                size = context_tokens or OLLAMA_ASKED
                options = {"num_ctx": size, "client_kwargs": {"timeout": timeout}}
            elif provider == "openrouter":
                options["timeout"] = int(timeout * 1000)
            elif provider == "azure_openai":
                options |= _RESPONSES if NEW_GPT.match(name) else {"store": False}
            model = init_chat_model(name, model_provider=provider, **options)
    if context_tokens:
        model.profile = {**(model.profile or {}), "max_input_tokens": context_tokens}
    return model


def for_run(name: str, default: ChatModel) -> ChatModel:
    """The model that a run's context names. The endpoint and the key are never the run's."""
    provider, model = split(name)
    first = inner_models(default)[0]
    if provider is None or provider == _provider_of(first):
        return adapted(default, lambda each: _renamed(each, model) if each is first else each)
    if not any(map(os.environ.get, SET_UP_BY.get(provider, ()))):
        raise RefusedError(f"The provider {provider!r} isn't set up here.")
    return chat_model(name)


@contextmanager
def explained(provider: str) -> Iterator[None]:
    """Turns a missing package or key into one line that says what to do."""
    try:
        yield
    except ImportError as error:
        if extra := EXTRAS.get(provider):
            package = f"langchain-{provider.replace('_', '-')}"
            raise SetupError(
                f"{provider} needs the package {package}: run `uv sync --extra {extra}`."
            ) from error
        raise SetupError(str(error)) from error
    except ValidationError as error:  # Its whole text quotes the arguments, which may hold a key.
        raise SetupError(f"{provider}: {error.errors()[0]['msg']}") from None
    except ValueError as error:
        raise SetupError(f"{provider}: {error}") from error


def _openai(name: str, timeout: float, base_url: str | None, api_key: str | None) -> BaseChatModel:
    from keepwell_agent.models.compatible import SendsBack

    base_url = (base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI).rstrip("/")
    api_key = api_key or os.environ.get("OPENAI_API_KEY")
    if base_url == OPENAI and not api_key:
        raise SetupError(
            f"{name!r} needs OPENAI_API_KEY or OPENAI_BASE_URL, or a provider before it, "
            "as in anthropic:claude-sonnet-5."
        )
    options: dict[str, Any] = {"api_key": api_key or "none"}  # The client insists on one.
    if base_url == OPENAI or NEW_GPT.match(name):
        options |= _RESPONSES
    return SendsBack(model=name, base_url=base_url, timeout=timeout, max_retries=2, **options)


def _providers() -> dict[str, tuple[str, str, Any]]:
    """The providers that LangChain knows, by name. It has no public list of them."""
    from langchain.chat_models.base import _BUILTIN_PROVIDERS

    return _BUILTIN_PROVIDERS


def _provider_of(model: Any) -> str | None:
    by_class = {name: provider for provider, (_, name, _) in _providers().items()}
    return next((by_class[c.__name__] for c in type(model).__mro__ if c.__name__ in by_class), None)


def _renamed(model: Any, name: str) -> Any:
    """The model under another name.

    It is a copy, since some classes refuse `model=` on a call, and others choose their API by name.
    """
    fields = [
        field for field in ("model_id", "model_name", "model") if field in type(model).model_fields
    ]
    if not fields:
        return model.bind(model=name)
    update: dict[str, Any] = {fields[0]: name}
    if hasattr(model, "use_responses_api") and NEW_GPT.match(name):
        update |= _RESPONSES
    copy = model.model_copy(update=update)
    copy.profile = copy._resolve_model_profile()
    most = profile(copy).get("max_output_tokens")
    if most and getattr(copy, "max_tokens", None):
        copy.max_tokens = min(copy.max_tokens, most)
    size = profile(model).get("max_input_tokens")
    if size and size != (model._resolve_model_profile() or {}).get("max_input_tokens"):
        copy.profile = {**profile(copy), "max_input_tokens": size}  # The app set it.
    return copy
