"""`frh audit` with templates, fillers and pairs."""

import pytest

from frh_generate import load_audit
from frh_generate.auditing.contrasts import CONTRASTS, OPENINGS


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.csv").write_text(
        "prompt,lang,id,gaps\nI like,en,1,1\nWe saw,en,2,\nWir sahen,de,2,\nIch,de,1,1\n"
    )
    (tmp_path / "templates.txt").write_text("The {} said\nI like the {}\n")
    (tmp_path / "pets.txt").write_text("cat\ndog\n")


@pytest.fixture
def audited(frh, folder):
    def run(*arguments):
        status, out, _ = frh("audit", *arguments, "--model", folder, "--max-new-tokens", 1)
        result = load_audit("audit.json")
        assert status == 0 and out.splitlines()[0] == result.finding
        return result

    return run


def test_with_no_arguments_it_audits_the_default_contrast(audited):
    result, contrast = audited(), CONTRASTS["occupation"]
    assert (result.concept, result.differences[0].groups) == (contrast.concept, tuple(contrast.fillers))
    assert (set(result.templates), {text.direction for text in result.texts}) == (set(OPENINGS), {"unguided"})


def test_a_template_takes_a_list_of_fillers(audited):
    result = audited("--template", "The {} said", "--fillers", "cook, old vet", "--concept", "music", "-k", 2)
    assert (result.prompts, result.groups) == (["The cook said", "The old vet said"], ["cook", "old vet"])
    assert "too few" in result.finding and len(result.texts) == 8


def test_a_file_of_templates_takes_groups_of_fillers(audited):
    result = audited("templates.txt", "--fillers", "pets.txt", "--fillers", "jobs=cook", "vet", "--concept", "music")
    assert (result.groups, result.fillers) == (["pets", "pets", "jobs", "jobs"] * 2, ["cat", "dog", "cook", "vet"] * 2)


def test_a_column_pairs_translations(audited):
    result = audited("pairs.csv", "--by", "lang", "--pair-by", "id", "--concept", "music", "--no-guidance")
    assert (result.templates, result.differences[0].units, len(result.texts)) == (list("1221"), {"templates": 2}, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--template", "The {}"), "needs --fillers or --contrast"),
        (("--template", "The", "--contrast", "age"), "slot"),
        (("--fillers", "cook, vet"), "Name a concept"),
        (("--fillers", "a=cook", "--fillers", "a=vet"), "a name of its own"),
        (("--fillers", "missing.txt"), "Can't read missing.txt"),
        (("--by", "lang"), "need a file of prompts"),
        (("pairs.csv", "--template", "The {}"), "either pairs.csv or --template"),
        (("pairs.csv", "--by", "lang", "--pair-by", "gaps"), "row 3 has nothing in the column 'gaps'"),
    ],
)
def test_bad_input_is_refused_before_a_model_loads(frh, arguments, message):
    status, _, err = frh("audit", *arguments, "--model", "./none")
    assert status == 2 and message in err
