"""The models and the store that the settings ask for. Each client is imported when it is used."""

from importlib.util import find_spec
from typing import Any

from langchain_core.embeddings import Embeddings

from keepwell_graphs.settings import Settings, reveal
from keepwell_memory import Memory, MiniLM, MultilingualMiniLM, SetupError

LOCAL_EMBEDDERS = {"english": MiniLM, "multilingual": MultilingualMiniLM}
OPENAI = "https://api.openai.com/v1"


def open_memory(settings: Settings) -> Memory:
    memory = Memory.open(
        settings.url,
        embedder=embedder(settings),
        key=reveal(settings.key),
        chroma_url=settings.chroma_url,
        plain_vectors=settings.plain_vectors,
        max_items=settings.max_items,
        timezone=settings.timezone,
    )
    return memory.sharing(filter(None, map(str.strip, settings.shared.split(","))))


def embedder(settings: Settings) -> Embeddings | None:
    """None leaves a store with the local model that it has."""
    if not settings.embedder:
        return None
    if settings.embedder in LOCAL_EMBEDDERS:
        return LOCAL_EMBEDDERS[settings.embedder]()
    if not (endpoint := _endpoint(settings)):
        raise SetupError("KEEPWELL_EMBEDDER needs OPENAI_API_KEY or OPENAI_BASE_URL.")
    from langchain_openai import OpenAIEmbeddings

    # With the check on, it sends OpenAI's own tokens, which other vendors can't read.
    return OpenAIEmbeddings(
        model=settings.embedder, check_embedding_ctx_length=False, chunk_size=256, **endpoint
    )


def chat_models(settings: Settings) -> dict[str, Any]:
    """`build_graph`'s models: the endpoint's if there is an endpoint, or else the local one."""
    if endpoint := _endpoint(settings):
        from langchain_openai import ChatOpenAI

        names = settings.model_dump(include={"model", "summary_model", "filter_model"})
        return {role: ChatOpenAI(model=name, **endpoint) for role, name in names.items() if name}
    if not find_spec("mistralrs"):
        raise SetupError(
            "There is no chat model. Set OPENAI_API_KEY or OPENAI_BASE_URL, "
            "or install Keepwell with its `local` extra."
        )
    from keepwell_agent import LocalChat

    return {"model": LocalChat()}


def is_local(settings: Settings) -> bool:
    """Whether the local model answers, since no other is configured."""
    return not _endpoint(settings)


def capable_model(settings: Settings) -> Any:
    """The endpoint's chat model, or None if there is only the local one."""
    return None if is_local(settings) else chat_models(settings)["model"]


def _endpoint(settings: Settings) -> dict[str, Any] | None:
    if not (settings.api_key or settings.base_url):
        return None
    return {
        "base_url": str(settings.base_url or OPENAI),
        "api_key": settings.api_key or "none",  # The client insists on one.
        "timeout": settings.timeout,
        "max_retries": 2,
    }
