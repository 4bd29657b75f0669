#!/usr/bin/env bash
# NumPy arrays go through a --shared build, and come out as PyTorch's recorded results. The module
# itself is compared too if $PYTHON has PyTorch.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"

python=${PYTHON:-$root/build/venv/bin/python}
[[ -x $python ]] || python=${PYTHON:-python3}
has() { "$python" -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))' "$1"; }
has numpy || exit 77

cp "$root"/examples/pytorch/*.* .
awk '/^# denoiser.slc/ { on = 1; next } /^```/ { on = 0 } on' "$root/docs/tutorial.md" | diff - denoiser.slc
sluice build denoiser.slc -w denoiser.safetensors --shared --target native -o libdenoiser.so
"$python" - <<'PYTHON'
import numpy as np
from compiled import CompiledDenoiser

model = CompiledDenoiser("libdenoiser.so")
x, wanted = (np.loadtxt(name)[None, :, None] for name in ("noisy.csv", "expected.csv"))
np.testing.assert_allclose(model(x), wanted, atol=1e-5)
interleaved = np.concatenate([x, -x], axis=2).astype(np.float32)
np.testing.assert_allclose(model(interleaved[:, :, :1]), wanted, atol=1e-5)
np.testing.assert_raises(ValueError, model, interleaved)
PYTHON
if has torch && has safetensors; then "$python" compare.py; fi
