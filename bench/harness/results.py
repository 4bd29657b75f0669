"""A row of results: what it says, and how it is kept from one run to the next."""

import json
import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from .measure import Outcome
from .paths import OUTPUT
from .workload import LEAD, Peer, Workload

BACKEND_NAMES = {"c": "C", "llvm": "LLVM"}
# The first table also times LLVM held to AVX2, while the peers keep all that the processor has.
NARROW = "avx2"
COLUMN_NAMES = {**BACKEND_NAMES, NARROW: "AVX2"}


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


@dataclass
class Row:
    """All in seconds, and from one run."""

    workload: Workload
    peers: dict[Peer, float] = field(default_factory=dict)
    sluice: dict[str, Outcome] = field(default_factory=dict)  # By back end.
    limits: dict[str, float] = field(default_factory=dict)  # By resource.
    kernel: float | None = None  # In limit.c.

    def targets(self) -> dict[Peer, float]:
        """The fastest rival with the workload's target, and then any peer that is faster still."""
        ranked = sorted(self.peers, key=self.peers.__getitem__)
        rivals = [peer for peer in ranked if peer in self.workload.rivals]
        targets = dict.fromkeys(rivals[:1], self.workload.target)
        for peer in ranked[:1]:
            targets.setdefault(peer, min(self.workload.target, LEAD))
        return targets

    def over_sluice(self, seconds: float | None, backend: str) -> float | None:
        own = self.sluice.get(backend, Outcome()).seconds
        return seconds / own if seconds and own else None


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)


def file_of(workload: Workload) -> Path:
    return OUTPUT / "results" / f"{workload.name}.json"


def save(row: Row) -> None:
    record = {
        "peers": {peer.value: seconds for peer, seconds in row.peers.items()},
        "sluice": {backend: asdict(outcome) for backend, outcome in row.sluice.items()},
        "limits": row.limits,
        "kernel": row.kernel,
    }
    write(file_of(row.workload), json.dumps(record, indent=2) + "\n")


def read(workload: Workload) -> Row:
    try:
        record = json.loads(file_of(workload).read_text())
        peers = {Peer(name): float(seconds) for name, seconds in record["peers"].items()}
        sluice = {backend: Outcome(**outcome) for backend, outcome in record["sluice"].items()}
        return Row(workload, peers, sluice, record["limits"], record["kernel"])
    except (AttributeError, LookupError, TypeError, ValueError) as problem:
        raise SystemExit(f"bench/run: {file_of(workload)} isn't a saved row: {problem}") from None


def load(workloads: Iterable[Workload]) -> list[Row]:
    return [read(workload) for workload in workloads if file_of(workload).is_file()]


def backends_of(rows: Iterable[Row]) -> list[str]:
    present = {backend for row in rows for backend in row.sluice}
    return [backend for backend in COLUMN_NAMES if backend in present]
