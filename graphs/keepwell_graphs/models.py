"""Which chat models the settings ask for."""

from importlib.util import find_spec

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from keepwell_agent import LocalChat
from keepwell_graphs.settings import Settings
from keepwell_memory import SetupError

OPENAI = "https://api.openai.com/v1"


def chat_model(settings: Settings, name: str | None = None) -> BaseChatModel:
    """The configured endpoint's model if there is an endpoint, or else the local one."""
    if settings.api_key or settings.base_url:
        from langchain_openai import ChatOpenAI  # Slow to import.

        return ChatOpenAI(
            model=name or settings.model,
            base_url=settings.base_url or OPENAI,
            api_key=settings.api_key or SecretStr("none"),  # The client insists on one.
            timeout=settings.timeout,
            max_retries=2,
        )
    if not find_spec("mistralrs"):
        raise SetupError(
            "There is no chat model. Set OPENAI_API_KEY or OPENAI_BASE_URL, "
            "or install Keepwell with its `local` extra."
        )
    return LocalChat()
