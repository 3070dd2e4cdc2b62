from pathlib import Path

import pytest

from frh_generate import find_aspects

CORPUS = Path(__file__).with_name("bank.txt")  # model-written: 16 sentences on money, then 16 on rivers
SENTENCES = CORPUS.read_text().splitlines()


@pytest.fixture(scope="session")
def aspects(smol, bank):
    return find_aspects(smol.model, smol.tokenizer, "bank", [*SENTENCES, "No such word.", SENTENCES[0], "bankrupt"])
