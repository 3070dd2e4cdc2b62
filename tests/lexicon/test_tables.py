import lzma
from pathlib import Path

import pytest

from frh_generate.errors import ConceptError
from frh_generate.lexicon import tables, wordnet
from frh_generate.lexicon.languages import SHIPPED

DATA = Path(tables.__file__).parent / "data"


def test_every_synset_has_its_own_name_and_id():
    assert len(set(wordnet.all_synsets())) == len(set(tables.synset_ids())) == 117_659
    assert tables.synset_ids()[tables.rows_by_name()["dog.n.01"]] == "02084071-n"


@pytest.mark.parametrize("language", SHIPPED)
def test_a_language_has_a_clean_row_for_each_synset_a_licence_and_a_credit(language):
    rows = tables.read(f"{language}/lemmas")
    assert len(rows) == 117_659
    text = "\n".join(rows)
    assert [junk for junk in ("_", "GAP!", "(p)", "\t\t") if junk in text] == []
    assert {path.stem for path in (DATA / language).iterdir()} >= {"LICENSE", "CREDIT"}


@pytest.mark.parametrize("content", [None, b"", lzma.compress(b"# format 0\nrow\n"), lzma.compress(b"row\n" * 99)[:-9]])
def test_a_missing_or_damaged_table_asks_for_a_reinstall(content, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    if content is not None:
        (tmp_path / "data" / "damaged.xz").write_bytes(content)
    monkeypatch.setattr(tables, "files", lambda package: tmp_path)
    with pytest.raises(ConceptError, match="Reinstall"):
        tables.read("damaged")
