"""Checks each contestant of a row against the reference, and times them in turns."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import torch
from sluice import Model

from ..measure import TOLERANCE
from ..table import remark
from ..workload import Peer
from . import peer_calls
from .layer import Form, Row
from .loaded import load, workspace_bytes
from .peer_calls import Call, peer_call
from .problem import Problem, floats

HOPELESS = 2.5  # A form that takes this many times as long as the fastest peer stops taking turns.
TURN_SECONDS, MOST_CALLS_IN_A_TURN = 0.1, 3


@dataclass
class Contestant:
    form: Form | None  # Sluice has none.
    call: Call
    error: float = math.nan
    seconds: float = math.inf

    @property
    def name(self) -> str:
        return f"{self.form.peer.value}, {self.form.name}" if self.form else "Sluice"

    @property
    def agrees(self) -> bool:
        return self.error <= (peer_calls.TOLERANCE if self.form else TOLERANCE)

    def take_turn(self) -> None:
        """Processor time leaves out what other processes take, and counts every thread."""
        turn_start = time.process_time()
        for _ in range(MOST_CALLS_IN_A_TURN):
            start = time.process_time()
            jax.block_until_ready(self.call())
            end = time.process_time()
            self.seconds = min(self.seconds, end - start)
            if end - turn_start > TURN_SECONDS:
                break


@dataclass(frozen=True)
class Race:
    row: Row
    with_gradient: bool
    sluice: Contestant
    peers: Sequence[Contestant]
    workspace_bytes: int

    def fastest(self, *peers: Peer) -> Contestant | None:
        """Of those peers' forms, among the ones that agree with the reference."""
        forms = (each for each in self.peers if each.form and each.form.peer in peers)
        agreeing = (each for each in forms if each.agrees)
        return min(agreeing, key=lambda each: each.seconds, default=None)

    @property
    def speed_up(self) -> float | None:
        rival = self.fastest(*Peer)
        return rival.seconds / self.sluice.seconds if rival and self.sluice.agrees else None


def sluice_call(model: Model, problem: Problem, with_gradient: bool) -> Call:
    arguments = [problem.tensors[argument.name] for argument in model.entry.arguments]
    cotangent, differentiated = torch.tensor(problem.cotangent), floats(problem.tensors)

    def gradient() -> Sequence[Any]:
        # Training changes the parameters at every step, so packing them is part of its cost.
        model.set_weights()
        result, gradients = model.vjp(cotangent, *arguments)
        return [result, *(gradients[name] for name in differentiated)]

    return gradient if with_gradient else lambda: [model(*arguments)]


def starts(peer: Contestant, problem: Problem) -> bool:
    """Checks a peer's result. A form that its framework refuses is named, and left out."""
    try:
        peer.error = problem.error(peer.call())
    except Exception as error:
        remark(f"{peer.name} can't run: {' '.join(str(error).split())[:200]}")
        return False
    return True


def race(row: Row, backend: str | None, problem: Problem, with_gradient: bool, rounds: int) -> Race:
    model = load(row.layer, backend, problem.tensors)
    sluice, peers = Contestant(None, sluice_call(model, problem, with_gradient)), []
    for form in row.layer.forms():
        if form.with_gradient or not with_gradient:
            peers.append(Contestant(form, peer_call(form, problem, with_gradient)))
    sluice.error = problem.error(sluice.call())
    peers = [peer for peer in peers if starts(peer, problem)]

    contenders = [peer for peer in peers if peer.agrees]
    for turn in range(rounds):
        for contestant in sluice, *contenders:
            contestant.take_turn()
        # Every form gets two turns, so that a single disturbed one doesn't rule it out.
        if turn and contenders:
            bar = HOPELESS * min(peer.seconds for peer in contenders)
            contenders = [peer for peer in contenders if peer.seconds <= bar]
    return Race(row, with_gradient, sluice, peers, workspace_bytes(model, row, with_gradient))
