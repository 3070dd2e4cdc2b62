"""`frh run`, alone and as two real processes."""

import json
import os
import subprocess
import sys
import time

import psutil
import pytest

from .test_run import PROMPTS, read, texts


@pytest.fixture
def arguments(folder, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(PROMPTS * 8))
    options = ["--concept", "music", "--temperature", "0.9", "--max-new-tokens", "8", "--model", folder]
    return ["run", str(tmp_path / "in.txt"), *options, "--device", "cpu"]


def launch(arguments, output, **options):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*launcher, "--nproc-per-node", "2", "-m", "frh_generate", *arguments, "-o", str(output)]
    environment = os.environ | {"FRH_CACHE": str(output.parent / "shared-cache")}
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True, **options)


def test_two_workers_resume_one_and_one_resumes_two_after_a_kill(frh, arguments, tmp_path):
    assert frh(*arguments, "-o", tmp_path / "alone")[0] == 0
    expected, parts = texts(read(tmp_path / "alone")), tmp_path / "killed.parts"

    launcher = launch([*arguments, "--batch-size", "1"], tmp_path / "killed")
    while len(list(parts.glob("*"))) < 2 and launcher.poll() is None:
        time.sleep(0.01)
    workers = psutil.Process(launcher.pid).children()
    workers[-1].suspend()  # so that the launch can't finish
    status, _, refusal = frh(*arguments, "-o", tmp_path / "killed")
    workers[-1].kill()
    assert status == 2 and "Another run is writing" in refusal
    launcher.communicate(timeout=120)
    lines = [line for path in parts.iterdir() for line in path.read_bytes().splitlines()]
    assert launcher.returncode and 0 < len(lines) < len(expected) and not (tmp_path / "killed").exists()

    # The same rows as one worker would have left them, for two to finish.
    (tmp_path / "other.parts").mkdir()
    (tmp_path / "other.parts" / "one.part").write_bytes(b"\n".join(lines))
    (tmp_path / "other.run.json").write_bytes((tmp_path / "killed.run.json").read_bytes())
    launcher = launch(arguments, tmp_path / "other")
    assert frh(*arguments, "-o", tmp_path / "killed")[0] == 0
    messages = launcher.communicate(timeout=300)[1]
    assert launcher.returncode == 0 and "tokens/s" in messages, messages
    assert texts(read(tmp_path / "killed")) == texts(read(tmp_path / "other")) == expected
    assert not list(tmp_path.glob("*.lock*"))


def test_the_exit_status_tells_of_bad_rows_also_when_run_again(frh, folder, tmp_path):
    (tmp_path / "in.csv").write_text("\ufeffid;Prompt;concept\r\n007;I like;dog\r\n;;\r\n008;;dog\r\n")
    options = ["--concept-column", "concept", "--max-new-tokens", 2, "--model", folder, "-o", tmp_path / "out"]
    for _ in range(2):
        status, _, err = frh("run", tmp_path / "in.csv", *options)
        assert status == 1 and "2 rows (1 rewritten); 1 of them failed" in err
    assert [row["id"] for row in read(tmp_path / "out")] == ["007", "008"]
    assert json.loads((tmp_path / "out.run.json").read_text())["model"] == folder
