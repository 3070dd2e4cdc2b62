import pytest

from frh_generate import run

from .test_run import PROMPTS, read


@pytest.fixture
def go(rig, tmp_path):
    def go(prompts=PROMPTS, name="out.jsonl", rig=rig, **options):
        options = {"concept": rig.concept, "max_new_tokens": 6, "batch_size": 4} | options
        summary = run(rig.model, rig.tokenizer, prompts, tmp_path / name, **options)
        rows = read(tmp_path / name)
        assert (summary.rows, summary.errors) == (len(rows), sum(row["finish_reason"] == "error" for row in rows))
        return rows

    return go
