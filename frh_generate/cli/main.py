"""The entry point: each command is the module of its name."""

import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from ..errors import ConceptError
from .arguments import parse
from .terminal import note, plain_warnings, use_utf8


def main(argv: Sequence[str] | None = None) -> int:
    use_utf8()
    args = parse(sys.argv[1:] if argv is None else argv)
    try:
        with plain_warnings():
            status = import_module(f".{args.command}", __package__).run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # `frh ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ConceptError, OSError) as error:
        note(f"frh: error: {error}")
        return 2
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        note("frh: error: Memory ran out. Try a shorter text, a smaller batch or a smaller model.")
        return 2
    return status or 0
