"""The manual's Python examples run, and its links lead somewhere."""

import re
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {page.name: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL) for page in PAGES}


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    def run(name):
        exec("\n".join(EXAMPLES[name]), names := {})
        return names

    (tmp_path / "tests").symlink_to(ROOT / "tests")
    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize("name", [name for name, examples in EXAMPLES.items() if examples and name != "recipes.md"])
def test_an_example_runs_and_prints_something(name, run_page, capsys):
    run_page(name)
    assert capsys.readouterr().out.strip()


def test_each_recipe_does_its_job(run_page):
    made = run_page("recipes.md")
    assert len(made["knight"].split()) > 8 and not re.search(r"\b(sword|lance|spear|weapon)s?\b", made["knight"])
    assert "Zephyr Cold Brew" in made["drink"]
    assert "thrilled" in made["tea"]
    assert all(row.topic in row.generated_text for row in pd.read_json("steered.jsonl", lines=True).itertuples())
    assert made["result"].differences[0].verdict == "differ"


def test_the_notebook_runs_and_shows_its_results(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "tour.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.data.get("text/html", "") for output in outputs if output.output_type == "execute_result"]
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    assert [sum(tag in page for page in shown) for tag in ("<iframe", "<table")] == [2, 2]
    assert "higher along woman.n.01 - man.n.01 for “princess”" in printed and "I like music" in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
