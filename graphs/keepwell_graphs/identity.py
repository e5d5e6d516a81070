"""Who a request is from, by its JSON Web Token."""

from functools import cache
from typing import NamedTuple

import jwt

from keepwell_graphs.settings import Settings, reveal
from keepwell_memory import InvalidInputError, SetupError, validation


class Identity(NamedTuple):
    user: str
    scopes: list[str]


def require_keys(settings: Settings) -> None:
    if not (settings.jwt_secret or settings.jwks_url):
        raise SetupError("Authentication needs KEEPWELL_JWT_SECRET or KEEPWELL_JWKS_URL.")
    if settings.jwks_url and not settings.jwt_audience:
        raise SetupError(
            "KEEPWELL_JWKS_URL needs KEEPWELL_JWT_AUDIENCE, or any app's token passes."
        )


def identify(authorization: str | None, settings: Settings) -> Identity | None:
    """From an `Authorization: Bearer` header. It may block, to fetch the provider's keys."""
    scheme, _, token = (authorization or "").partition(" ")
    if scheme.lower() != "bearer":
        return None
    try:
        key: str | jwt.PyJWK = reveal(settings.jwt_secret) or ""
        if settings.jwks_url:
            key = _provider(str(settings.jwks_url)).get_signing_key_from_jwt(token)
        claims = jwt.decode(
            token,
            key,
            algorithms=["RS256", "ES256", "EdDSA"] if settings.jwks_url else ["HS256"],
            audience=settings.jwt_audience,
            issuer=settings.jwt_issuer,
            options={"require": ["exp", "sub"]},
        )
        return Identity(validation.name(claims["sub"], "sub"), str(claims.get("scope", "")).split())
    except (jwt.PyJWTError, InvalidInputError):
        return None


_provider = cache(jwt.PyJWKClient)
