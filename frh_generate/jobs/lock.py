"""One run owns an output. The operating system holds its locks, so they end with the process, however it ends."""

import glob
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import FileLock, Timeout

from ..errors import ConceptError
from ..io.writing import check_target
from .workers import Team


@contextmanager
def owning(output: str | os.PathLike[str], team: Team) -> Iterator[None]:
    """The first worker locks the output. Each other has a lock too, since it may outlive the first and write on."""
    main = f"{os.path.realpath(output)}.run.lock"
    with ExitStack() as held:
        with team.together():
            check_target(output)
            if team.rank == 0:
                held.enter_context(_locked(main, output))
                for earlier in glob.glob(f"{glob.escape(main)}-[0-9]*"):
                    with _locked(earlier, output):
                        pass
        with team.together():
            if team.rank:
                held.enter_context(_locked(f"{main}-{team.rank}", output))
        yield
    team.wait()  # every lock is free before any worker starts another run


@contextmanager
def _locked(path: str, output: str | os.PathLike[str]) -> Iterator[None]:
    lock = FileLock(path, timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise ConceptError(f"Another run is writing {output}. Wait for it to end, or choose another output.") from error
    except OSError as error:
        raise ConceptError(f"Can't write {output}: {error.strerror}.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            os.unlink(path)  # while it is held: filelock takes no lock on a file that has lost its name
        lock.release()
