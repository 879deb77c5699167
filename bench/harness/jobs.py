"""The eight workloads, with their sizes, heap limits and checksums."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Job:
    workload: str
    heap_mib: int
    checksum: str
    n: int = 0  # a classic program has one size
    scale: int = 1

    @property
    def is_classic(self) -> bool:
        return self.workload in CLASSIC


def by_name(*jobs: Job) -> dict[str, Job]:
    return {job.workload: job for job in jobs}


# bench/classic, which Weir runs through Mutator
CLASSIC = by_name(
    Job("gcbench", 144, "a612f5e814e9a39b"),
    Job("splay", 120, "5339a9502cae7cf2"),
    Job("hashmap", 1200, "58f18c208e7f8998"),
    Job("mixed", 512, "3fc39290e170887a"),
)
# bench/peers/README.md, which Weir runs in emitted code
EMITTED = by_name(
    Job("trees", 96, "d5ec6fa230191606", n=18),
    Job("churn", 120, "e98d5e9151f20072", n=10_000_000),
    Job("lru", 600, "3d412b1f3afad8f4", n=1_000_000),
    Job("alloc", 32, "4650dd7d6cbb7c00", n=102_400_000),
)
EIGHT = CLASSIC | EMITTED
# Ten times the entries, and long enough for five marking cycles. Only Weir runs it.
LARGE = {"lru-large": Job("lru", 6000, "474eb1a957a4b5f9", n=30_000_000, scale=10)}


def select(jobs: dict[str, Job], names: list[str]) -> dict[str, Job]:
    return {name: jobs[name] for name in names if name in jobs}
