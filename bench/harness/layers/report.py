"""The table of races, in Markdown that also lines up on a terminal, and its summary."""

from statistics import geometric_mean

from ..table import figure, print_markdown_heading, print_markdown_row
from ..workload import Peer
from .race import Contestant, Race

PEERS = Peer.TORCH, Peer.COMPILE, Peer.JAX, Peer.ONNX
PASS_NAMES = {False: "forward", True: "gradient"}

COLUMNS = {
    "row": "<21",
    "pass": "<8",
    **{f"{peer.value}, ms": f">{len(peer.value) + 4}" for peer in PEERS},
    "Sluice, ms": ">10",
    "fastest peer": "<34",
    "speed-up": ">8",
    "workspace, MB": ">13",
    "error": ">5",
}


def print_heading() -> None:
    print_markdown_heading(COLUMNS)


def milliseconds(contestant: Contestant | None) -> str:
    if contestant is None:
        return "-"
    return figure(contestant.seconds * 1e3) if contestant.agrees else "failed"


def print_race(race: Race) -> None:
    rival = race.fastest(*PEERS)
    cells = [race.row.name, PASS_NAMES[race.with_gradient]]
    cells += [milliseconds(race.fastest(peer)) for peer in PEERS]
    cells += [milliseconds(race.sluice), rival.name if rival else "-", figure(race.speed_up)]
    cells += [f"{race.workspace_bytes / 1e6:.1f}", f"{race.sluice.error:.0e}"]
    print_markdown_row(COLUMNS, cells)


class Summary:
    """The speed-ups of some layers, by pass and then by batch."""

    def __init__(self, subject: str) -> None:
        self.subject = subject
        self.speed_ups: dict[bool, dict[int, list[tuple[float, str]]]] = {}

    def add(self, race: Race) -> None:
        if race.row.layer.in_summary and race.speed_up:
            by_batch = self.speed_ups.setdefault(race.with_gradient, {})
            by_batch.setdefault(race.row.batch, []).append((race.speed_up, race.row.name))

    def print(self) -> None:
        if self.speed_ups:
            print(f"\nSpeed-ups of {self.subject} over their fastest peers:\n")
        for with_gradient, by_batch in self.speed_ups.items():
            groups = {f"batch {batch}": rows for batch, rows in by_batch.items()}
            if len(groups) > 1:
                groups["all batches"] = [row for rows in by_batch.values() for row in rows]
            for group, rows in groups.items():
                mean, (least, name) = geometric_mean(ratio for ratio, _ in rows), min(rows)
                print(
                    f"- {PASS_NAMES[with_gradient]}, {group}: geometric mean {figure(mean)}"
                    f" of {len(rows)}, least {figure(least)} ({name})"
                )
