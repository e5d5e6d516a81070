import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepwell_memory import Memory
from keepwell_memory.credentials import MASK, mask
from keepwell_memory.writes.identity import says_the_same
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


HEX = "9f86d081884c7d65" + "9a2feaa0c55ad015"
UUID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"


@pytest.mark.parametrize("secret", [HEX, RANDOM, UUID, "q8Zr+Lm2/Vx7Tn4Kc1Wb9g=="])
@pytest.mark.parametrize(
    "form",
    [
        *(f"{name}=@" for name in ("SECRET_KEY", "SERVICE_KEY", "TOKEN", "DB_PASS", "API_KEY_2")),
        "export SECRET_KEY_BASE='@'",
        "app.config['SECRET_KEY'] = b'@'",
        'token: str = "@"',
        'key = os.getenv("SERVICE_KEY", "@")',
        'const signingKey = process.env.SIGNING_KEY || "@";',
        'authToken := "@"',
        'var signingkey = []byte("@")',
        'TOKEN = """@"""',
        "['api_key' => '@']",
        '{"clientSecret":"@","scope":"read"}',
        r'"{\"token\": \"@\"}"',
        "- name: SERVICE_KEY\n  value: @\n",
        "TOKEN: ${TOKEN:-@}",
        "ENV SERVICE_TOKEN @",
        "<apiKey>@</apiKey>",
        "deploy --token @ --force",
        "curl -H 'X-Api-Key: @' https://example.org",
        "Authorization: Basic @",
        "AccountName=shop;AccountKey=@;EndpointSuffix=example.org",
        "My token is @. Why a 401?",
        "**API key:** `@`",
        'TOKEN="@',
    ],
)
def test_a_random_value_goes_under_any_secret_name_and_nothing_else_does(form, secret):
    assert mask(form.replace("@", secret)) == form.replace("@", MASK)


@pytest.mark.parametrize("secret", ["swordfish", "hunter2", "Tr0ub4dor&3", "k#9(Lm!x", "80417395"])
@pytest.mark.parametrize(
    "form",
    [
        "DB_PASSWORD={}\nDB_PORT=5432",
        "POSTGRES_PASSWORD: {}",
        'connect(user="app", password="{}")',
        "Server=db;User Id=sa;Password={};Encrypt=true",
        "postgres://app:{}@db/shop",
        "curl -u ana:{} https://example.org",
        "login --password={} --verbose",
        "CREATE USER app IDENTIFIED BY '{}';",
        "ALTER ROLE app WITH PASSWORD '{}';",
    ],
)
def test_a_password_that_a_person_chose_goes_where_it_is_a_literal(form, secret):
    assert mask(form.format(secret)) == form.format(MASK)


CODE = r"""
password = request.form['password']
password = None
user = User(name=name, password=digest)
connect(password=entry2, port=5432)
self.password = password
def login(password: str, token: Optional[str] = None) -> None:
DB_PASSWORD: SecretStr
PASSWORD = os.environ["DB_PASSWORD"]
SECRET_KEY = secrets.token_hex(32)
password = input("Password: ") or input("Again: ")
print("password=" + typed + "&user=" + name)
password = f"{prefix}-{suffix}"
const password = req.body?.password2;
const token = base64EncodedAccessToken2;
interface Login { password: string; apiKey?: string }
password := os.Getenv("DB_PASSWORD")
Password string `json:"password" db:"pw"`
let password: Option<String> = None;
$password = $_POST['password'];
UPDATE users SET password = $1 WHERE token = :token;
SELECT id FROM users WHERE password = crypt(%s, gen_salt('bf'));
password: ${{ secrets.DB_PASSWORD }}
password: "{{ vault_db }}"
password: !Ref DatabaseLogin
PGPASSWORD=$(cat /run/secrets/db) psql
PGPASSWORD="$DB_LOGIN" psql
DB_PASSWORD=
DB_PASSWORD=changeme
API_KEY=<your key>
API_KEY=YOUR_API_KEY_HERE
OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx
{"password": "********", "token": "eyJhbGciOi..."}
{"password": "Must have at least 8 characters"}
password = "my_password123"
postgres://user:password@localhost/shop
postgres://${USER}:${LOGIN}@db/shop
curl -u "$NAME:$LOGIN" -H "Authorization: Bearer $ACCESS_TOKEN_V2" https://example.org
https://example.org/reset?token={token}&page=2
PWD=/home/ana/app2
TLS_KEY=/etc/ssl/private/site2024.key
key = "reports/2024/q3-summary"
password=$env:DB_LOGIN
JWT_SECRET=your_jwt_secret_2024
TOKEN_PATTERN = r"[A-Za-z0-9_]{20,40}"
docker run --name mysql -p3306:3306 mysql
Password: <input type="password">
Password: 8-20 characters
Boarding pass: AB1234
Forgot your password: click the link.
"-----BEGIN PRIVATE KEY-----\n...\n-----END PRIVATE KEY-----"
""".strip()


@pytest.mark.parametrize("code", [*CODE.splitlines(), pytest.param(CODE, id="all")])
def test_code_and_placeholders_stay(code):
    assert mask(code) == code


@pytest.mark.parametrize("value", [HEX, UUID])
@pytest.mark.parametrize(
    "name", ["commit", "sha256", "request_id", "cache_key", "key_id", "author", "monkey", "bypass"]
)
def test_a_random_value_stays_under_another_name(name, value):
    assert mask(f'{name} = "{value}"') == f'{name} = "{value}"'


PARTS = [
    *"password TOKEN DB_PASS key sk- AIza :// hunter2 word value Bearer".split(),
    *"=:\"'\\ \n,;&@$(){}[]<>.-",
    *(HEX, RANDOM, MASK, "password=", "TOKEN=", "curl -u a:"),
]


@given(st.lists(st.sampled_from(PARTS), max_size=20).map("".join))
def test_masking_twice_is_masking_once(text):
    assert mask(mask(text)) == mask(text)


@pytest.mark.parametrize("piece", ["key", "TOKEN=", 'password="', "://a:", "sk-", "pw=a(", " "])
def test_the_longest_message_is_masked_to_its_end(piece):
    """A pattern that reads on from every name would take hours over one of these."""
    text = piece * (1_000_000 // len(piece))
    assert mask(f"{text}\nTOKEN={HEX}").endswith(f"\nTOKEN={MASK}")


def test_a_text_is_known_again_however_it_was_masked():
    text = "password = form['password'] fails"
    assert says_the_same(f"password ={MASK}'password'] fails", text)
    assert not says_the_same(f"password ={MASK}'password'] works", text)
    assert not says_the_same(MASK, text)
