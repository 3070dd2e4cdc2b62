"""The entry point: each command is the module of its name."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import ConceptError
from .arguments import parse


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(sys.argv[1:] if argv is None else argv)
    try:
        status = import_module(f".{args.command}", __package__).run(args)
        sys.stdout.flush()
    except ConceptError as error:
        print(f"frh: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # `frh ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status or 0
