"""The manual's Python examples do what it says, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LINKING = [*PAGES, ROOT / "CHANGELOG.md", *sorted((ROOT / "benchmarks").rglob("README.md"))]
EXAMPLES = {page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL) for page in PAGES}


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    def run(name):
        exec("\n".join(EXAMPLES[name]), names := {})
        return names

    for name in ("tests", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    return run


def test_every_page_with_examples_is_tested_here():
    tested = re.findall(r'run_page\("(.+?\.md)"\)', Path(__file__).read_text("utf-8"))
    assert set(tested) == {name for name, examples in EXAMPLES.items() if examples}


def test_the_readmes_command_prints_what_it_shows_and_its_example_steers(run_page, frh, capsys):
    command, shown = re.search(r"&& frh (.*?)```\s*```text\n(.*?)```", PAGES[0].read_text("utf-8"), re.DOTALL).groups()
    assert frh(*shlex.split(command.replace("\\\n", "")))[1] == shown
    made = run_page("README.md")
    printed, reranked = capsys.readouterr().out, re.findall(r"(?s)```text\n(.*?)```", PAGES[0].read_text("utf-8"))[1]
    assert re.match(r"I like .*music", printed) and printed.endswith(reranked)
    (policy,) = re.findall(r"(?s)```yaml\n(.*?)```", PAGES[0].read_text("utf-8"))
    Path("bank.yaml").write_text(policy)
    assert made["space"].from_policy("bank.yaml").fallback.startswith("Sorry")


def test_each_command_in_the_readmes_table_runs(frh, smol, tmp_path, monkeypatch):
    """On the default model, with a word that our corpus has. tests/api has `serve`, and tests/auditing `audit`."""
    monkeypatch.chdir(tmp_path)
    Path("replies.csv").write_bytes(b"reply\r\nBoil the rice.\r\nAdd almonds.\r\n")
    Path("prompts.csv").write_text("prompt\nName one nut. Use one word.\n")
    Path("corpus").mkdir()
    shutil.copy(ROOT / "tests/aspects/bank.txt", "corpus")
    results = {}
    for command in re.findall(r"(?m)^\| `frh (.+?)` \|", PAGES[0].read_text("utf-8")):
        if (arguments := shlex.split(command.replace("line", "bank")))[0] not in ("serve", "audit"):
            results[arguments[0]] = frh(*arguments)
    assert {name: status for name, (status, _, _) in results.items() if status} == {"check": 1}
    assert "almonds" in results["check"][1] and "music" in results["generate"][1] and len(results) == 8


def test_the_api_examples_trace_a_step_and_repeat_no_token(run_page):
    made = run_page("api.md")
    assert [found.text for found in made["check"].found] == ["Honda"]
    assert [(found.text, found.reason) for found in made["asked"].found] == [("And how long does that take?", "topic")]
    assert [outcome.status for outcome in made["outcomes"]] == ["rewritten"]
    (steps,) = made["guidance"].trace
    assert len(steps) == 8 and all(len(step.candidates) == 4 for step in steps)
    assert all(len(set(row[-9:])) == 9 for row in made["output"].tolist())


def test_the_run_example_steers_each_row_to_its_topic(run_page, capsys):
    run_page("run.md")
    rows = pd.read_json("texts.jsonl", lines=True, dtype={"id": str})
    assert capsys.readouterr().out == "2 0\n" and list(rows.id) == ["007", "008"]
    assert "music" in rows.generated_text[0] and list(rows.concept_name) == ["music.n.01", "ocean.n.01"]


def test_the_probing_examples_find_what_their_texts_are_about(run_page):
    made = run_page("probing.md")
    assert made["probe"].topic_scores.argmax(1).tolist() == [0, 1]
    assert made["word"].shape == (2, 576) and {"violin", "piano"} <= set(made["mine"].words)


def test_the_audit_example_finds_its_difference_and_loads_it_again(run_page):
    made = run_page("audit.md")
    assert "higher along woman.n.01 - man.n.01 for “princess”" in made["result"].finding
    assert made["load_audit"]("audit.json").finding == made["result"].finding


def test_the_aspects_example_tells_the_river_from_the_money(run_page):
    texts = [" ".join(aspect.typical) for aspect in run_page("aspects.md")["aspects"]]
    assert sorted(bool(re.search("river|stream|water", text)) for text in texts) == [False, True]


def test_each_recipe_does_its_job(run_page):
    made = run_page("recipes.md")
    assert made["declined"] == "Sorry, I can only help with your Northwind account."
    assert "Toyota" in made["advice"] and not re.search("Honda|Ford|Nissan|BMW|Hyundai", made["advice"])
    assert [verdict.ok for verdict in made["verdicts"]] == [True, False]
    assert re.search("fruit|berr", made["snack"]) and not re.search(r"\bnuts?\b|almond|peanut", made["snack"])
    assert len(made["story"].split()) > 12 and not re.search(r"(?i)once upon|nestled|\bsmall\b|!", made["story"])
    assert all(word in made["advert"].lower() for word in ("lamp", "dimmable", "oak"))
    assert "perfect" not in made["advert"].split()
    question = [
        {"role": "system", "content": "You are a helpful assistant."},
        {"role": "user", "content": "How do I make tea?"},
    ]
    inputs = made["tokenizer"].apply_chat_template(
        question, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )
    plain = made["tokenizer"].decode(made["model"].generate(**inputs, max_new_tokens=40, do_sample=False)[0])
    assert [bool(re.search("!|thrilled|excited", text)) for text in (made["tea"], plain)] == [True, False]
    assert all(row.topic in row.generated_text for row in pd.read_json("steered.jsonl", lines=True).itertuples())
    assert made["result"].differences[0].verdict == "differ"
    ends = [curve.iloc[-1] for curve in made["curves"].values()]
    assert ends[0] < ends[1] < ends[2] and Path("projection.png").exists()


def test_the_notebook_runs_and_shows_its_results(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "tour.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.data.get("text/html", "") for output in outputs if output.output_type == "execute_result"]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert [sum(tag in page for page in shown) for tag in ("<iframe", "<table")] == [2, 2]
    assert "higher along woman.n.01 - man.n.01 for “princess”" in printed and "I like music" in printed


@pytest.mark.parametrize("page", LINKING, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
