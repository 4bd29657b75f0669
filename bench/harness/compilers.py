"""Compilers as peers: IREE takes each JAX variant, and emx-onnx-cgen each ONNX one.

What they build is kept in the cache, and so is their failure to.
"""

import ctypes
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import numpy as np
import onnx
from iree import runtime

from .limit import COMPILER
from .onnx_job import Job
from .paths import CACHE
from .peers import JaxVariant, OnnxVariant
from .results import processor
from .workload import Array, Call, Peer, Variant, zeros

# These are processor time, so that a busy machine doesn't leave a failure in the cache.
COMPILE_SECONDS, CALL_SECONDS = 20, 2
LARGEST_ONNX_BYTES = 1 << 24
STACK_BYTES = 1 << 20  # By default, IREE refuses the frames that it plans for GPT-2.
TOOLS = Path(sys.executable).parent

Command = tuple[int, Sequence[str]]  # Its limit in seconds, and its words.


class UnsupportedError(Exception):
    pass


def run_limited(folder: Path, seconds: int, words: Sequence[str]) -> str:
    """Why the command failed, or nothing."""
    limited = ["prlimit", f"--cpu={seconds}", "--core=0", *words]
    done = subprocess.run(limited, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode in (126, 127):
        raise FileNotFoundError(done.stderr)
    if done.returncode == -9:
        return f"{Path(words[0]).name} took more than {seconds} s"
    return f"{Path(words[0]).name}: {done.stderr or done.stdout}" if done.returncode else ""


def built(package: str, name: str, source: bytes, commands: Sequence[Command]) -> Path:
    """The folder in which the commands ran on the source, now or earlier."""
    recipe = repr((version(package), processor(), commands)).encode()
    folder = CACHE / package / hashlib.sha256(recipe + source).hexdigest()[:24]
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
            draft = Path(temporary, "draft")
            draft.mkdir()
            (draft / name).write_bytes(source)
            failures = (run_limited(draft, *command) for command in commands)
            (draft / "failure").write_text(next(filter(None, failures), ""))
            shutil.move(draft, folder)
    if failure := (folder / "failure").read_text():
        raise UnsupportedError(failure)
    return folder


@cache
def iree_device(name: str) -> Any:
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    runtime.flags.parse_flags(
        f"--task_topology_cpu_ids={cpus}", f"--task_worker_stack_size={STACK_BYTES}"
    )
    return runtime.get_driver(name).create_default_device(allocators=["caching"])


def start_iree(device_name: str, function: Callable[..., Any], *args: Any) -> Call:
    arrays = [
        np.ascontiguousarray(a, jax.dtypes.canonicalize_dtype(a.dtype))
        for a in jax.tree.leaves(args)
    ]
    source = jax.jit(function, keep_unused=True).lower(*args).as_text()
    compiler = [str(TOOLS / "iree-compile"), "model.mlir", "-o", "model.vmfb"]
    compiler += ["--iree-hal-target-device=local", "--iree-llvmcpu-target-cpu=host"]
    compiler += ["--iree-hal-local-target-device-backends=llvm-cpu", "--iree-opt-level=O3"]
    compiler += [f"--iree-llvmcpu-stack-allocation-limit={STACK_BYTES // 2}"]
    # A call in this process couldn't be stopped, and some take minutes.
    trial = [str(TOOLS / "iree-run-module"), "--module=model.vmfb", "--function=main"]
    trial += ["--device=local-sync"]
    trial += [f"--input={'x'.join([*map(str, a.shape), a.dtype.kind])}32" for a in arrays]
    commands = [(COMPILE_SECONDS, compiler), (CALL_SECONDS, trial)]
    folder = built("iree-base-compiler", "model.mlir", source.encode(), commands)
    config = runtime.Config(device=iree_device(device_name))
    module = runtime.VmModule.copy_buffer(config.vm_instance, (folder / "model.vmfb").read_bytes())
    main = runtime.load_vm_module(module, config).main
    return partial(main, *(runtime.asdevicearray(config.device, a) for a in arrays))


def on_iree(variant: JaxVariant, device: str) -> Variant:
    return Variant(
        Peer.IREE,
        f"{variant.name}, {device}",
        partial(start_iree, device, variant.function, *variant.args),
        build_empty=partial(start_iree, device, lambda x: x, zeros(1, 1)),
    )


def start_cgen(make_job: Callable[[], Job]) -> Call:
    job = make_job()
    if any(node.op_type == "Scan" for node in job.model.graph.node):
        raise UnsupportedError("it would write out each step of the Scan")
    if job.model.ByteSize() > LARGEST_ONNX_BYTES:
        raise UnsupportedError("the model is too large for it")
    model = onnx.shape_inference.infer_shapes(job.model)
    # Linking with -ffast-math would change how this whole process treats tiny numbers.
    commands = [
        [str(TOOLS / "emx-onnx-cgen"), "compile", "model.onnx", "model.c"],
        [*COMPILER, "-O3", "-march=native", "-ffast-math", "-fPIC", "-c", "model.c"],
        [*COMPILER, "-shared", "model.o", "-o", "model.so", "-lm"],
    ]
    limited = [(COMPILE_SECONDS, words) for words in commands]
    folder = built("emx-onnx-cgen", "model.onnx", model.SerializeToString(), limited)
    library = ctypes.PyDLL(str(folder / "model.so"))
    library.model_load(bytes(folder / "model.bin"))
    shapes = [[d.dim_value for d in y.type.tensor_type.shape.dim] for y in model.graph.output]
    if not all(shape and all(shape) for shape in shapes):
        raise UnsupportedError("the data decides a shape")
    result, steps = job.lay_out(shapes)
    pointers = [[ctypes.c_void_p(a.ctypes.data) for part in step for a in part] for step in steps]
    function = library.model

    def call(_buffers: object = steps) -> Array:
        for each in pointers:
            function(*each)
        return result

    return call


def on_cgen(variant: OnnxVariant) -> Variant:
    def make_empty_job() -> Job:
        """With as many pointers, since each one adds to the cost of a call from Python."""
        graph = variant.make_job().model.graph
        inputs = [zeros(1)] * (len(graph.input) + len(graph.output) - 1)
        return Job.of(lambda g, *names: [g("Sum", *names)], inputs)

    build, build_empty = (partial(start_cgen, make) for make in (variant.make_job, make_empty_job))
    return Variant(Peer.CGEN, variant.name, build, build_empty=build_empty)


def with_compilers(variants: Sequence[Variant]) -> Iterator[Variant]:
    yield from variants
    for variant in variants:
        if isinstance(variant, JaxVariant):
            yield on_iree(variant, "local-sync")
            if len(os.sched_getaffinity(0)) > 1:
                yield on_iree(variant, "local-task")
        if isinstance(variant, OnnxVariant):
            yield on_cgen(variant)
