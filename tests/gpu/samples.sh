#!/usr/bin/env bash
# samples.sh RUNNER [CASE...]: reference cases, whole, streamed and differentiated, and random programs.
# shellcheck source=tests/gpu/common.sh
source "$(dirname "$0")/common.sh"
choose_runner "$1"

cases=("${@:2}")
if ((${#cases[@]} == 0)); then cases=(mingru aaren); fi
export -f on_gpu fail
export runner scratch
printf '#!/usr/bin/env bash\non_gpu "$@"\n' >sluice_on_gpu
chmod +x sluice_on_gpu
for name in "${cases[@]}"; do
  (cd "$root" && "$build/tests/reference/reference_check" "$scratch/work/sluice_on_gpu" "tests/reference/$name")
done

if [[ $runner == oclgrind ]]; then
  unset OCLGRIND_LOG # Each program would start it anew.
  # It lacks some instructions on integers, and takes minutes over a matrix state.
  SLUICE_SEEDS=1 "$build/tests/random/test_random_device" '*the_interpreter' >"$scratch/report" 2>&1 ||
    fail "$(cat "$scratch/report")"
  if grep -E 'data race|Invalid (read|write)|divergence' "$scratch/report"; then fail 'Oclgrind found faults'; fi
else
  SLUICE_DEVICE=$runner "$build/tests/random/test_random_device"
fi
