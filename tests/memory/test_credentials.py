import base64

import pytest

from keepwell_memory import Memory
from keepwell_memory.credentials import MASK, mask
from support import Counting, on_disk, said

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6u"


@pytest.mark.parametrize(
    "form",
    [
        *(f"my key is {prefix}{{}}." for prefix in ("sk-", "sk-proj-", "ghp_", "sk_live_", "hf_")),
        "xoxb-1234-{}",
        "密钥是sk-{}",
        "postgres://app:p@ss/{}@db:5432/x",
        "redis://:{}@cache",
        "https://x.org/a?token={}&b=1",
        "Authorization: Bearer {}",
        "AWS_SECRET_ACCESS_KEY={}",
        "DB_PASSWORD = 'correct horse {}'",
        "PGPASSWORD=a${}",
        "POSTGRES_PASSWORD: {}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "-----BEGIN PRIVATE KEY-----\n{}\ncut off",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
    ],
)
def test_a_credential_is_masked_before_it_is_stored_or_embedded(store, form):
    with Memory.open(store, embedder=(embedder := Counting())) as memory:
        ana, text = memory.user("ana"), form.format(RANDOM)
        ana.record([said(text)])
        assert MASK in ana.remember(text).text
        ana.recall(text)
        assert on_disk(store, RANDOM[:12]) == on_disk(store, RANDOM[-12:]) == []
    assert RANDOM not in str(embedder.embedded)
    assert mask(mask(text)) == mask(text)


@pytest.mark.parametrize(
    "text",
    [
        "task-management-and-scheduling-service uses sk-learn-for-everything-we-do",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, id 123e4567-e89b-12d3-a456-426614174000",
        "see http://example.org:8080/people/@ana and mail ana@example.org",
        "The Bearer authentication-scheme is old; max_token=4096",
        base64.b64encode(bytes(range(200))).decode(),
    ],
)
def test_other_text_is_left_alone(text):
    assert mask(text) == text
