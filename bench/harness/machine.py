"""Keeping a virtual machine's host out of the figures."""

import contextlib
import mmap
import time

from .common import note

STALL_S, QUIET_S, MOST_WAIT_S = 0.010, 3, 30
# No contender has more resident on the eight workloads.
MOST_WARM_MIB = 768


def warm_memory(limit_mib: int) -> None:
    """Touches as much memory as the next program may use, and frees it.

    A virtual machine may hand free pages back to its host, and their next touch then costs several
    times as much. A program's time would depend on the size of the one that ran before it.
    """
    with mmap.mmap(-1, min(limit_mib, MOST_WARM_MIB) << 20, flags=mmap.MAP_PRIVATE) as memory:
        with contextlib.suppress(OSError):  # a kernel without huge pages
            memory.madvise(mmap.MADV_HUGEPAGE)
        memory[:: mmap.PAGESIZE] = bytes(len(memory) // mmap.PAGESIZE)


def wait_until_quiet() -> None:
    """Spins until the machine has not stalled for a while.

    A virtual machine may stop its cores for tens of milliseconds, some seconds after a process has
    exited, to hand the memory back to its host. That would count as the next program's pauses.
    """
    start = last = stalled = time.monotonic()
    while last - stalled < QUIET_S:
        if last - start > MOST_WAIT_S:
            note("the machine keeps stalling, which will show as pauses")
            return
        now = time.monotonic()
        if now - last > STALL_S:
            stalled = now
        last = now
