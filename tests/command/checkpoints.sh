#!/usr/bin/env bash
# Checkpoints as training leaves them: PyTorch's files, prefixes and weight_norm.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# renamed FILE NAME=LIST...: like `checkpoint`, with a dot for each Z in the names.
renamed() {
  checkpoint "$@"
  LC_ALL=C sed -i -E ':again; s/("[a-z_]*[a-z_.]*)Z/\1./; t again' "$1"
}

cat >affine.slc <<'MODEL'
scale = param([2]) as ["scale", "body.scale"]
shift = param([2]) as ["shift", "body.shift"]
entry forward(x: f32[2]) -> (y: f32[2]) { y = x * scale + shift }
MODEL
echo 1,10 >x.csv
run=(sluice run affine.slc --backend interp -i x.csv)

# Each has {"model": {"module.scale": [1, 4], "module.shift": [1, 2]}, ...}. The first of those is
# a matrix's column, and the second is bf16.
cp "$root"/tests/fuzz/seeds/pytorch/* .
mkdir folder
cp legacy.pt folder/pytorch_model.bin
for file in archive.pt legacy.pt protocol4.pt folder archive.pt:model.module; do
  prints 'y: f32[2] = 2 42' "${run[@]}" -w $file 2>notes.txt
  [[ ! -s notes.txt ]] || fail "a note for $file: $(cat notes.txt)"
done
prints 'y: f32[2] = 2 42' "${run[@]}" -w - < <(cat archive.pt)
refuses 1 "${run[@]}" -w module.refused
says 'whole module' Linear 'state_dict()'
refuses 1 "${run[@]}" -w archive.pt:ema
says archive.pt '`ema.`'
for file in archive.pt legacy.pt; do
  head -c -3 $file >short.pt
  refuses 1 "${run[@]}" -w short.pt
  says truncated
done
refuses 1 "${run[@]}" -w archive.pt -o pytorch:out.pt
says 'only read'

renamed plain.safetensors 'scale=[2]:[2.0, 3.0]' 'shift=[2]:[0.0, 0.0]'
renamed wrapped.safetensors 'moduleZshift=[2]:[5.0, 6.0]'
renamed head.safetensors 'headZshift=[2]:[5.0, 6.0]'
renamed aliased.safetensors 'netZbodyZscale=[2]:[2.0, 3.0]' 'netZbodyZshift=[2]:[5.0, 6.0]'
renamed mixed.safetensors 'netZscale=[2]:[2.0, 3.0]' 'netZshift=[2]:[5.0, 6.0]' 'otherZw=[1]:[1.0]'
prints 'y: f32[2] = 7 36' "${run[@]}" -w aliased.safetensors
prints 'y: f32[2] = 7 36' "${run[@]}" -w plain.safetensors -w wrapped.safetensors
prints 'y: f32[2] = 7 36' "${run[@]}" -w plain.safetensors -w head.safetensors:head
prints 'y: f32[2] = 7 36' "${run[@]}" -w mixed.safetensors:net
refuses 1 "${run[@]}" -w plain.safetensors -w head.safetensors
says '`head.shift`' head.safetensors:head
refuses 1 "${run[@]}" -w mixed.safetensors
says lacks '`net.scale`'

factors=('scale_g=[2]:[2.0, 3.0]' 'scale_v=[2]:[7.0, -9.0]' 'shift=[2]:[0.0, 0.0]')
checkpoint normed.npz "${factors[@]}"
checkpoint agreeing.npz "${factors[@]}" 'scale=[2]:[2.0, -3.0]'
checkpoint differing.npz "${factors[@]}" 'scale=[2]:[2.0, 3.0]'
checkpoint misshapen.npz 'scale_g=[3]:[2.0, 3.0, 4.0]' "${factors[@]:1}"
prints 'y: f32[2] = 2 -30' "${run[@]}" -w normed.npz
prints 'y: f32[2] = 2 -30' "${run[@]}" -w agreeing.npz
refuses 1 "${run[@]}" -w differing.npz
says '`scale_g` and `scale_v`' 'other values'
refuses 1 "${run[@]}" -w misshapen.npz
says '`scale_g` and `scale_v`' shapes

# A model may have the factors, or a `module`, of its own.
cat >own.slc <<'MODEL'
g = param([1]) as ["module.parametrizations.w.original0"]
v = param([1]) as ["module.parametrizations.w.original1"]
entry forward() -> (y: f32[2]) { y = concat([g, v]) }
MODEL
renamed own.safetensors 'moduleZmoduleZw_g=[1]:[2.0]' 'moduleZmoduleZw_v=[1]:[3.0]'
prints 'y: f32[2] = 2 3' sluice run own.slc --backend interp -w own.safetensors

sluice build affine.slc -o affine
prints 'y: f32[2] = 2 42' ./affine -i x.csv -w archive.pt
prints 'y: f32[2] = 2 -30' ./affine -i x.csv -w normed.npz
