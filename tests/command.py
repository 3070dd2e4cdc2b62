"""Fixtures that run `frh`."""

import pytest

from frh_generate.cli.main import main


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from . import tiny

    path = tmp_path_factory.mktemp("model")
    tiny.build().save_pretrained(path)
    tiny.tokenizer().save_pretrained(path)
    return str(path)


@pytest.fixture
def frh(capsys):
    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return run
