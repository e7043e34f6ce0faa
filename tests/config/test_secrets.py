"""Secrets reach no model and no stored file, and what only looks like one stays whole."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexforge.config.keys import MASK, Keys, secrets_among
from nexforge.events import CheckFinished
from nexforge.providers.messages import UserMessage
from tests.scripted_model import say
from tests.world import ACHIEVED, FIX, KEY, PLAN, REPORT, SAMPLE_SERVER, shell

TOKEN = "ghp_4f9Xk2LmQ7vR1sT8wZ3b"
CODES = st.sampled_from(["", "", "\x1b[01;31m", "\x1b[m\x1b[K", "\x1b]8;;\x1b\\", "\x1b(B"])


def holders_of(world, secret):
    files = [file for file in world.root.rglob("*") if file.is_file() and ".nexforge" in file.parts]
    stored = [file.name for file in files if secret.encode() in file.read_bytes()]
    return stored + [request.news for request in world.model.requests if secret in request.text]


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("GITHUB_TOKEN", TOKEN, TOKEN),
        ("GEMINI_API_KEY", TOKEN, TOKEN),
        ("OPENAI_KEY", TOKEN, TOKEN),
        ("SECRET_KEY_BASE", TOKEN, TOKEN),
        ("npm_config__authToken", TOKEN, TOKEN),
        ("AWS_SECRET_ACCESS_KEY", f"/{TOKEN}", f"/{TOKEN}"),
        ("PGPASSWORD", "correct horse battery", "correct horse battery"),
        ("Authorization", f"Bearer {TOKEN}", TOKEN),
        ("X-Api-Key", TOKEN, TOKEN),
        ("DATABASE_URL", f"postgres://app:{TOKEN}@db/app", TOKEN),
    ],
)
def test_a_secret_is_known_by_its_name_or_by_its_place_in_a_url(name, value, secret):
    assert secrets_among([(name, value)]) == {secret}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AUTH_MODE", "client_credentials"),
        ("TOKEN_TYPE", "refresh_token"),
        ("SORT_KEY", "created_at_descending"),
        ("TOKEN_URL", "https://example.invalid/oauth2/token"),
        ("TOKENIZER", "bert-base-uncased"),
        ("GIT_AUTHOR_NAME", "Ada1815Lovelace"),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__),
        ("COMMIT", "0123456789abcdef0123"),
    ],
)
def test_a_setting_is_no_secret(name, value):
    assert not secrets_among([(name, value)])


def test_each_line_of_a_private_key_is_a_secret_but_its_frame_is_not():
    key = f"-----BEGIN PRIVATE KEY-----\n{TOKEN}\n-----END PRIVATE KEY-----"
    assert secrets_among([("SIGNING_PRIVATE_KEY", key)]) == {key, TOKEN}


@given(st.lists(CODES, min_size=len(KEY), max_size=len(KEY)), st.text(max_size=5))
def test_a_key_is_masked_wherever_colour_codes_split_it(codes, around):
    keys = Keys(secrets=(KEY,))
    text = around + "".join(letter + code for letter, code in zip(KEY, codes, strict=True)) + around
    assert MASK in keys.mask(text)
    assert json.loads(keys.mask_json(json.dumps({"a": [text, 1.5]}).encode())) == {"a": [keys.mask(text), 1.5]}


def test_masking_leaves_json_valid_when_a_secret_has_line_ends_or_begins_like_an_escape():
    keys = Keys(other_secrets=('line "one"\nline two', "n0123456789ab"))
    given = ['line "one"\nline two', "\n0123456789ab"]
    assert json.loads(keys.mask_json(json.dumps(given).encode())) == [MASK, given[1]]


async def test_a_key_in_a_checks_coloured_output_is_neither_sent_nor_stored(world):
    world.put("settings.py", f"KEY = '{KEY}'\n")
    world.script([PLAN, ACHIEVED], [shell("rm settings.py"), REPORT])
    await world.goal(["! grep --color=always sk- *.py"]).run()
    assert "\x1b" not in world.seen(CheckFinished)[0].output
    assert MASK in world.to_director[0].text and not holders_of(world, KEY[3:])


async def test_a_key_that_came_in_by_any_way_is_masked_at_the_last_step(world):
    world.script([say(f"NEXT: Use {KEY}."), ACHIEVED], [FIX, say(f"Done with {KEY}.")])
    await world.goal().run()
    async with world.chat() as chat:
        chat.session.add(UserMessage(KEY))
        await chat.send("Go")
    assert not holders_of(world, KEY)


async def test_a_command_gets_another_programs_token_and_the_model_does_not(world, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    told = await world.use("run_shell", command="echo $GITHUB_TOKEN | tee got.txt")
    assert told == MASK and world.read("got.txt").strip() == TOKEN


async def test_an_mcp_servers_plain_setting_is_not_masked_in_code(world):
    world.configure(mcp={"servers": [SAMPLE_SERVER | {"env": {"AUTH_MODE": "client_credentials", "API_KEY": TOKEN}}]})
    world.put("login.py", f"log_in('client_credentials', '{TOKEN}')")
    assert await world.use("read_file", path="login.py") == f"log_in('client_credentials', '{MASK}')"
