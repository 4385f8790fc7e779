"""What this process may use: cores and memory, container limits included."""

from __future__ import annotations

import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from .inputs import as_count

MAX_THREADS = 1024
_SMALL_BYTES = 32 << 20  # any machine can spare this, so small fits never ask
_ROOT = Path("/")


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's control groups and their ancestors, whose limits all apply."""
    for line in _words(root / "proc/self/cgroup"):
        _, _, rest = line.partition(":")
        controllers, _, name = rest.partition(":")
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            group = Path(name.lstrip("/"))
            yield from (mount / folder for folder in (group, *group.parents))


@functools.cache
def _cpu_quota(root: Path) -> int:
    cpus = MAX_THREADS
    for group in _cgroups(root, "cpu"):
        limit = _words(group / "cpu.max") or (
            _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        )
        if len(limit) == 2 and limit[0].isdigit():
            cpus = min(cpus, math.ceil(int(limit[0]) / int(limit[1])))
    return cpus


def cpu_quota() -> int:
    return _cpu_quota(_ROOT)


def _memory_ceilings(root: Path) -> Iterator[int]:
    if sys.platform == "win32":
        return
    import resource

    page = os.sysconf("SC_PAGE_SIZE")
    yield page * os.sysconf("SC_PHYS_PAGES")
    for group in _cgroups(root, "memory"):
        limits = _words(group / "memory.max") + _words(group / "memory.limit_in_bytes")
        yield from (int(limit) for limit in limits if limit.isdigit())
    pages_used = _words(root / "proc/self/statm")
    for kind, field in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
        limit = resource.getrlimit(kind)[0]
        if limit != resource.RLIM_INFINITY:
            yield limit - (page * int(pages_used[field]) if pages_used else 0)


def usable_memory() -> int:
    """Bytes: the least of the machine's memory, the container's, and what `ulimit` leaves."""
    return min(_memory_ceilings(_ROOT), default=sys.maxsize)


def memory_budget(memory_limit: int | None, rows: int, columns: int) -> int:
    """Bytes for prepared rows and bounds: by default, half of what labels leave of the memory."""
    if memory_limit is not None:
        return min(as_count(memory_limit, "memory_limit", least=0), sys.maxsize)
    if rows * (20 * columns + 100) <= _SMALL_BYTES:
        return _SMALL_BYTES
    return max(0, usable_memory() - 4 * rows) // 2
