"""The playground, in a real browser."""

import json
import os
import re
import subprocess
import time

import httpx
import pytest

from frh_generate.policy.reading import parse_policy
from frh_generate.serving.models import InProcess

from .. import tiny
from ..browser import FITS, HOSTILE, PHONE, copied
from .conftest import TEMPLATE, root

POLICY = "avoid:\n  - pattern: '[a-m]'\n    name: it's <b>\nrequire: [sun]\n"


@pytest.fixture
def visit(browser):
    """Opens a server's playground, which must raise no error, run no user's script, and ask nothing of another site."""
    pages, problems = [], []

    def visit(client, **options):
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(root(client)) or problems.append(request.url))
        page.goto(root(client))
        return page

    yield visit
    assert not problems and not any(page.evaluate("window.broken") for page in pages)


def submit(page, **fields):
    """By keyboard. It gives the status that the trial ends with."""
    for name, text in fields.items():
        page.fill(f"#{name}", text)
    page.press("#send", "Enter")
    page.wait_for_selector("#send:text('Compare')", timeout=120_000)
    return page.text_content("#status")


def replies(page):
    cards = page.locator(".row").first.locator(".reply").all()
    return ["".join(card.locator("p > :not(del)").all_text_contents()) for card in cards]


def post(client, policy):
    return httpx.post(root(client) + "compare", json={"question": "Hi", "policy": policy}, timeout=60)


@pytest.mark.parametrize("template", [TEMPLATE, None], ids=["chat", "plain"])
def test_the_copied_python_and_request_give_the_guided_reply(template, serve, visit, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model, tokenizer = tiny.build(max_position_embeddings=512), tiny.tokenizer()
    tokenizer.chat_template, tokenizer.name_or_path = template, "./model"
    model.save_pretrained("model")
    tokenizer.save_pretrained("model")
    page = visit(serve(model=InProcess(model, tokenizer), key="sesame", most=16), **PHONE)
    assert submit(page, question=HOSTILE + " '$HOME'", policy=POLICY, key="sesame") == ""
    plain, _, guided = replies(page)
    assert "sun" in guided.lower() and re.search("[a-m]", plain) and page.text_content(".row h2").startswith(HOSTILE)
    page.press("summary", "Enter")
    code = {}
    for name in ("policy.yaml", "Python", "HTTP request"):
        page.get_by_label(f"Copy {name}").press("Enter")
        code[name] = copied(page)
    assert page.evaluate(FITS) and "sesame" not in str(code)
    (tmp_path / "policy.yaml").write_text(code["policy.yaml"])
    capsys.readouterr()
    exec(code["Python"], {})
    assert capsys.readouterr().out == guided + "\n"
    environment = {"PATH": os.environ["PATH"], "FRH_API_KEY": "sesame"}
    sent = subprocess.run(["sh", "-c", code["HTTP request"]], env=environment, capture_output=True, check=True)
    (choice,) = json.loads(sent.stdout)["choices"]
    assert (choice["message"]["content"] if template else choice["text"]) == guided


def test_the_buttons_write_a_policy_and_a_mistake_selects_its_line(serve, visit):
    page = visit(serve())
    page.fill("#policy", "avoid:  # mine\n- nuts")
    for button in page.locator("#rules button").all() * 2:
        button.press("Enter")
    page.keyboard.type("No.")
    policy = parse_policy(page.input_value("#policy"), ["eng"])
    assert [len(own) for own in (policy.only, policy.avoid, policy.toward)] == [2, 7, 2]
    assert (policy.require, policy.fallback) == (("enjoy",), "No.")
    assert "line 3: There is no key 'acton' here" in submit(page, policy="avoid:\n  - words: a\n    acton: mask\n")
    assert page.locator("#policy:focus").evaluate("e => e.value.slice(e.selectionStart, e.selectionEnd)") == (
        "    acton: mask"
    )


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("avoid:\n  - file: README.md", "line 2: No file can be named here"),
        ("avoid:\n  - saved: README.md", "saved concepts"),
        ("toward:\n  - saved: ../README.md", "saved"),
        ("README.md", "must have keys"),
        ("fallback: No.", "has no rule"),
        ("# nothing", "no guidance of its own"),
    ],
)
def test_a_policy_that_names_a_file_or_has_no_rule_is_refused(serve, policy, message):
    response = post(serve(), policy)
    assert response.status_code == 400 and message in response.json()["error"]["message"]


def test_a_reply_streams_can_be_cancelled_and_survives_a_reload(chatty, serve, visit):
    page, passes = visit(client := serve(key="sesame")), []
    for name, text in {"question": "I like", "policy": "toward: {words: tea}", "key": "sesame"}.items():
        page.fill(f"#{name}", text)
    with chatty.model.get_input_embeddings().register_forward_hook(lambda *_: passes.append(time.sleep(0.1))):
        page.click("#send")
        page.wait_for_selector(".reply p span")
        assert page.inner_text("#status") == "Writing the plain reply, 1 of 3…" and page.is_visible("#progress")
        assert submit(page) == "Cancelled."
        while httpx.get(root(client) + "health").json()["replies"]:
            time.sleep(0.05)
    begun = replies(page)
    assert len(passes) < 100 and begun[0] and page.locator(".reply", has_text="not finished").count() == 3
    page.reload()
    assert replies(page) == begun
    assert [page.input_value(own) for own in ("#question", "#policy", "#key")] == ["I like", "toward: {words: tea}", ""]
    assert "sesame" not in page.evaluate("JSON.stringify([sessionStorage, localStorage, document.cookie])")


def test_an_open_tab_gets_a_key_field_once_the_server_wants_a_key(serve, visit):
    page, restarted = visit(serve()), root(serve(key="sesame", most=4))
    page.route("**/compare", lambda route: route.fulfill(response=route.fetch(url=restarted + "compare")))
    assert page.is_hidden("#key") and "key is missing or wrong" in submit(page, policy="toward: {words: tea}")
    page.keyboard.type("sesame")
    assert submit(page) == "" and len(replies(page)) == 3


@pytest.mark.parametrize("reveals", [False, True])
def test_the_servers_own_guidance_is_tried_alone_and_shows_only_if_it_is_revealed(chatty, serve, visit, reveals):
    client = serve(-chatty.space.from_patterns(["[a-h]"], name="secret"), most=16, reveals=reveals)
    page = visit(client)
    assert submit(page) == "" and page.inner_text(".reply .faint").startswith("Guided") and len(replies(page)) == 1
    assert bool(re.search("(?i)[a-h]", page.text_content(".reply p"))) == reveals
    assert (set(page.locator(".reply del").all_text_contents()) == {"[…]"}) != reveals
    assert ("secret" in page.content() + post(client, "require: sun").text) == reveals


def test_the_playgrounds_own_example_runs_on_the_default_model(smol, serve, visit):
    page = visit(serve(model=InProcess(smol.model, smol.tokenizer), most=96))
    assert submit(page) == ""
    plain, _, guided = page.locator(".reply").all()
    assert plain.locator("mark").count() and guided.locator("del").count() and not guided.locator("mark").count()
