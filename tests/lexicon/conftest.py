import pytest

from frh_generate.lexicon import languages, user_data


def forget_user_data():
    languages._load.cache_clear()
    user_data._data_lines.cache_clear()


@pytest.fixture
def nltk_corpora(tmp_path, monkeypatch):
    """An empty `corpora` folder that is the only data NLTK can see."""
    import nltk

    corpora = tmp_path / "corpora"
    corpora.mkdir(mode=0o700)
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    forget_user_data()
    yield corpora
    forget_user_data()
