"""One writer for each run's folder, also on cluster file systems that have no ``flock``."""

import errno
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock

from nnprobe.errors import RunError

_LOCK = ".lock"
_LEASE = ".lock-lease"
_LEASE_SECONDS = 30.0
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)
_lost_leases: set[Path] = set()


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Keep other processes from writing to a folder. A holder that is killed blocks nobody."""
    with ExitStack() as held:
        try:
            lock = filelock.FileLock(folder / _LOCK, fallback_to_soft=False)
            held.enter_context(lock.acquire(blocking=False))
        except filelock.Timeout:
            raise _busy(folder / _LOCK) from None
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            held.enter_context(_lease(folder))
        yield


def check_held(path: Path) -> None:
    """Refuse to write a file in a folder whose lease this process has lost."""
    for folder in _lost_leases.copy():
        if path.absolute().is_relative_to(folder):
            raise RunError(
                f"This process no longer holds {folder / _LEASE}, perhaps because it was paused "
                "and another took over, so it stops writing. What was saved before is intact."
            )


def is_lock_file(name: str) -> bool:
    """Whether a file in a run's folder belongs to the lock."""
    return name == _LOCK or name.startswith(_LEASE)


@contextmanager
def _lease(folder: Path) -> Iterator[None]:
    """A marker file that its holder keeps renewing, and that anyone may take once that stops."""
    path, absolute = folder / _LEASE, folder.absolute()
    lease = filelock.SoftFileLease(
        path,
        lease_duration=_LEASE_SECONDS,
        heartbeat_interval=_LEASE_SECONDS / 6,
        on_compromise=lambda _: _lost_leases.add(absolute),
    )
    try:
        lease.acquire(blocking=False)
    except filelock.Timeout:
        logging.getLogger(__name__).warning(
            "Waiting %.0f s to see whether the process that holds %s is still alive.",
            _LEASE_SECONDS,
            path,
        )
        try:
            lease.acquire(timeout=1.25 * _LEASE_SECONDS, poll_interval=_LEASE_SECONDS / 60)
        except filelock.Timeout:
            raise _busy(path) from None
    try:
        yield
    finally:
        lease.release()
        _lost_leases.discard(absolute)


def _busy(path: Path) -> RunError:
    return RunError(
        f"Another process is writing to {path.parent}: it holds {path}. Wait for it to end."
    )
