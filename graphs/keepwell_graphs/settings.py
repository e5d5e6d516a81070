"""Every setting, read here alone: from the environment, or else from .env."""

import os
from typing import Self

from dotenv import dotenv_values
from pydantic import Field, HttpUrl, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from keepwell_memory import CALLS_A_DAY, MAX_ITEMS, SetupError

LOCAL_USER = "local"


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def export_provider_settings() -> None:
    """Other providers' classes look for their keys in the environment, and not in .env."""
    for name, value in dotenv_values(".env", encoding="utf-8-sig").items():
        if value and not name.startswith(
            ("KEEPWELL_", "OPENAI_API_KEY", "OPENAI_BASE_URL", "LANG")
        ):
            os.environ.setdefault(name, value)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="KEEPWELL_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        str_strip_whitespace=True,
    )

    url: str = ".keepwell"
    chroma_url: str | None = None
    plain_vectors: bool = False
    threads_url: str | None = None
    threads_days: float = Field(default=30, gt=0)
    jwt_secret: SecretStr | None = Field(default=None, min_length=32)
    jwks_url: HttpUrl | None = None
    jwt_audience: str | None = None
    # This is text, since a URL type adds a slash, and an issuer is compared letter by letter.
    jwt_issuer: str | None = Field(default=None, pattern=r"^https?://[^\s/]\S*$")
    mcp_url: HttpUrl | None = None
    mcp_origins: str = ""
    key: SecretStr | None = None
    old_key: SecretStr | None = None
    timezone: str | None = None
    keep_days: float | None = Field(default=None, gt=0)
    max_items: int = Field(default=MAX_ITEMS, ge=0)
    upkeep_calls: int = Field(default=CALLS_A_DAY, ge=0)
    model: str = "gpt-5.4-mini"
    summary_model: str | None = None
    filter_model: str | None = None
    context_tokens: int | None = Field(default=None, ge=2_048)
    embedder: str | None = None
    shared: str = ""
    timeout: float = Field(default=120, gt=0)
    api_key: SecretStr | None = Field(default=None, validation_alias="OPENAI_API_KEY")
    base_url: HttpUrl | None = Field(default=None, validation_alias="OPENAI_BASE_URL")

    @classmethod
    def read(cls) -> Self:
        try:
            return cls()
        except UnicodeError:
            raise SetupError(".env must be saved as UTF-8.") from None
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0]).upper()
            name = name if name.startswith("OPENAI") else f"KEEPWELL_{name}"
            raise SetupError(f"{name}: {first['msg']}.") from None

    @property
    def threads_place(self) -> str:
        return self.threads_url or self.url
