"""A row's contestants: how each is checked against the reference, and how they take turns."""

import math
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..measure import TOLERANCE, compare
from ..workload import Array

PEER_TOLERANCE = 5e-2  # A peer may approximate its activations coarsely.
HOPELESS = 2  # A peer that takes this many times as long as the fastest stops taking turns.


@dataclass(frozen=True, eq=False)
class Setup:
    command: Path
    backend: str
    programs: Mapping[str, Path]  # The peers that follow the protocol, by name.
    seconds: float
    folder: Path


class Timing(NamedTuple):
    """The seconds of a call. Only a stream has the last two."""

    mean: float
    slowest: float = math.inf
    median: float = math.inf  # Of the calls that complete a frame.


@dataclass
class Contestant:
    """It has had its first turn when it is made."""

    name: str
    error: float
    time: Callable[[], Timing]
    least: Timing

    def take_turn(self) -> None:
        self.least = Timing(*map(min, self.least, self.time()))


@dataclass(frozen=True)
class Contest:
    sluice: Contestant
    peers: Sequence[Contestant]

    def disagreeing(self) -> list[Contestant]:
        limits = [(self.sluice, TOLERANCE), *((peer, PEER_TOLERANCE) for peer in self.peers)]
        return [each for each, limit in limits if not each.error <= limit]

    def ranked_peers(self) -> list[Contestant]:
        agreeing = (peer for peer in self.peers if peer not in self.disagreeing())
        return sorted(agreeing, key=lambda peer: peer.least.mean)

    def run(self, rounds: int) -> None:
        for _ in range(rounds - 1):
            self.sluice.take_turn()
            peers = self.ranked_peers()
            bar = HOPELESS * peers[0].least.mean if peers else 0
            for peer in peers:
                if peer.least.mean <= bar:
                    peer.take_turn()


class Failure(Exception):
    """A row can't be run, for the reason in the message."""


def error_of(result: Array, reference: Array) -> float:
    error = compare(result.ravel(), reference.ravel()).error
    return math.inf if error is None else error


def run(*words: object, allowed: Sequence[int] = (0,)) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if done.returncode not in allowed:
        raise Failure(f"{words[0]} ended with {done.returncode}: {done.stderr.strip()}")
    return done
