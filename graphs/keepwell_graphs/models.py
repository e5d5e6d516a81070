"""The models and the store that the settings ask for. Each client is imported when it is used."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from langchain_core.embeddings import Embeddings
from pydantic import SecretStr

from keepwell_graphs.settings import Settings, export_provider_settings, reveal
from keepwell_memory import Memory, MiniLM, MultilingualMiniLM, SetupError

if TYPE_CHECKING:
    from keepwell_agent.models.wrappers import ChatModel

LOCAL_EMBEDDERS = {"english": MiniLM, "multilingual": MultilingualMiniLM}


def open_memory(settings: Settings) -> Memory:
    memory = Memory.open(
        settings.url,
        embedder=embedder(settings),
        key=reveal(settings.key),
        chroma_url=settings.chroma_url,
        plain_vectors=settings.plain_vectors,
        max_items=settings.max_items,
        timezone=settings.timezone,
        keep_days=settings.keep_days,
    )
    return memory.sharing(filter(None, map(str.strip, settings.shared.split(","))))


def embedder(settings: Settings) -> Embeddings | None:
    """None leaves a store with the local model that it has."""
    if not settings.embedder:
        return None
    if settings.embedder in LOCAL_EMBEDDERS:
        return LOCAL_EMBEDDERS[settings.embedder]()
    from keepwell_agent.models import names

    provider, name = names.split(settings.embedder)
    if provider not in (None, "openai"):
        from langchain.embeddings import init_embeddings

        export_provider_settings()
        with names.explained(provider):
            options = (
                {"client_kwargs": {"timeout": settings.timeout}} if provider == "ollama" else {}
            )
            return init_embeddings(name, provider=provider, **options)
    if not (settings.api_key or settings.base_url):
        raise SetupError("KEEPWELL_EMBEDDER needs OPENAI_API_KEY or OPENAI_BASE_URL.")
    from langchain_openai import OpenAIEmbeddings

    return OpenAIEmbeddings(
        model=name,
        base_url=str(settings.base_url or names.OPENAI),
        api_key=settings.api_key or SecretStr("none"),  # The client insists on one.
        timeout=settings.timeout,
        check_embedding_ctx_length=False,  # It sends OpenAI's tokens, which others can't read.
    )


def resolved(model: "ChatModel | str", settings: Settings | None = None) -> "ChatModel":
    """A model as it is, or the one that a name stands for under the settings."""
    if not isinstance(model, str):
        return model
    from keepwell_agent.models.names import chat_model

    settings = settings or Settings.read()
    export_provider_settings()
    return chat_model(
        model,
        timeout=settings.timeout,
        context_tokens=settings.context_tokens,
        base_url=str(settings.base_url or ""),
        api_key=reveal(settings.api_key),
    )


def chat_models(settings: Settings) -> dict[str, Any]:
    """`build_graph`'s models: a provider's if one is set up, or else the local one."""
    if not is_local(settings):
        names = settings.model_dump(include={"model", "summary_model", "filter_model"})
        return {role: resolved(name, settings) for role, name in names.items() if name}
    if not find_spec("mistralrs"):
        raise SetupError(
            "There is no chat model. Set KEEPWELL_MODEL, OPENAI_API_KEY or OPENAI_BASE_URL, "
            "or install Keepwell with its `local` extra."
        )
    from keepwell_agent import LocalChat

    return {"model": LocalChat()}


def is_local(settings: Settings) -> bool:
    """Whether the local model answers, since no other is configured."""
    return not (settings.api_key or settings.base_url or ":" in settings.model)


def capable_model(settings: Settings) -> Any:
    """The endpoint's chat model, or None if there is only the local one."""
    return None if is_local(settings) else chat_models(settings)["model"]
