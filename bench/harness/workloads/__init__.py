"""The workloads, one module for each family. To add one, write its Case and list it here."""

from collections.abc import Callable
from functools import partial

from ..workload import LEAD, Case, Peer, Workload
from . import (
    aaren,
    gemm,
    gpt2,
    gru,
    lstm,
    mamba,
    mamba_lm,
    min_lm,
    mingru,
    moe,
    processes,
    silero,
    sparse,
)


def product(name: str, m: int, k: int, n: int) -> Workload:
    return Workload(name, partial(gemm.product, m, k, n), target=1)


def whole_model(name: str, make_case: Callable[[], Case], threads: int = 2) -> Workload:
    return Workload(name, make_case, target=LEAD, rivals=tuple(Peer), threads=threads)


def process(model: str, task: str) -> Workload:
    make_case = partial(processes.regression, model, task == "train")
    return Workload(f"{model}-{task}", make_case, target=3, rivals=(Peer.TORCH,), threads=1)


WORKLOADS = {
    workload.name: workload
    for workload in [
        product("gemm-tall", 4096, 256, 512),
        product("gemm-1024", 1024, 1024, 1024),
        Workload("mingru-seq", partial(mingru.sequence, 8, 512, 256), target=1.4, has_kernel=True),
        Workload(
            "mingru-narrow", partial(mingru.sequence, 1, 65536, 16), target=4, has_kernel=True
        ),
        Workload("lstm-seq", partial(lstm.sequence, 4096, 64), target=2),
        Workload("aaren-seq", partial(aaren.sequence, 8, 4, 2048, 32), target=5),
        Workload("mamba-scan", partial(mamba.scan, 2048, 512, 16), target=4),
        Workload("moe", partial(moe.layer, 2048, 256, 1024, 8), target=1.2),
        Workload("sparsemax", partial(sparse.mapping, 1, 4096, 1024), target=4),
        Workload("entmax15", partial(sparse.mapping, 2, 4096, 1024), target=3),
        Workload("sparsemax-full", partial(sparse.mapping, 1, 4096, 1024, is_full=True), target=2),
        Workload("entmax15-full", partial(sparse.mapping, 2, 4096, 1024, is_full=True), target=2),
        Workload("mingru-train", partial(mingru.training, 8, 512, 256), target=1.45),
        Workload("gru-train", partial(gru.training, 8, 512, 256), target=3.3),
        Workload("mingru-step", partial(mingru.step, 64), target=15, threads=1, has_kernel=True),
        Workload("lstm-step", partial(lstm.step, 1, 32), target=28, threads=1, has_kernel=True),
        whole_model("minlm-infer", min_lm.inference),
        whole_model("minlm-train", min_lm.training),
        whole_model("gpt2-prefill", partial(gpt2.prefill, 128)),
        whole_model("gpt2-decode", partial(gpt2.decoding, 32)),
        whole_model("mamba-prefill", partial(mamba_lm.prefill, 128)),
        whole_model("mamba-decode", partial(mamba_lm.decoding, 32)),
        process("lbanp", "infer"),
        process("lbanp", "train"),
        process("retreever", "infer"),
        process("retreever", "train"),
        whole_model("silero-vad", partial(silero.stream, 64), threads=1),
    ]
}
