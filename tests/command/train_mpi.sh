#!/usr/bin/env bash
# Ranks share out one large batch. They run on this machine, and talk through shared memory.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

command -v mpicc >/dev/null && [[ $(mpirun --version 2>&1) == *'Open MPI'* ]] || exit 77
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# An OpenCL driver that mpirun loads through hwloc, such as PoCL, would keep SIGUSR1 for itself.
export HWLOC_COMPONENTS=-opencl
launch=(mpirun --timeout 120 --oversubscribe --bind-to none --mca pml ob1 --mca btl 'self,vader' --mca osc sm
  --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 --mca orte_tmpdir_base "$scratch"
  --mca odls_base_sigkill_timeout 0)
write_learner_model
sluice build learner.slc --trainer --mpi --target native -o trainer
table 70 2 >x.csv
table 70 1 >y.csv

for data in '--validation-size 21' '-i x=x.csv -i y=y.csv --validation 0.3'; do
  read -ra run <<<"./trainer $data --steps 30 --validate-every 1"
  rm -f one.* two.*
  quietly "${launch[@]}" -n 1 "${run[@]}" --dim N=8 -o one.safetensors
  quietly "${launch[@]}" -n 2 "${run[@]}" --dim N=4 -o two.safetensors
  says '8 a step over 2 ranks'
  prints 1 grep -c finished "$scratch/stderr"
  for ranks in one two; do
    unpack $ranks
    timeless $ranks | tail -n +2 >$ranks.csv
  done
  for part in csv front.csv back.csv buffers.csv; do agree "one.$part" "two.$part"; done
done

# One rank's wish to stop is everybody's, and one rank takes over from two.
quietly "${launch[@]}" -n 1 "${run[@]}" --dim N=4 -o cut.safetensors : \
  -n 1 "${run[@]}" --dim N=4 -o cut.safetensors --time-limit 1e-9
says 'reached the time limit at step 1;'
cp cut.safetensors moved.safetensors
quietly "${launch[@]}" -n 2 "${run[@]}" --dim N=4 -o cut.safetensors
cmp cut.safetensors two.safetensors
quietly "${launch[@]}" -n 1 "${run[@]}" --dim N=8 -o moved.safetensors
unpack moved
agree moved.front.csv two.front.csv

# mpirun passes SIGUSR1 on. If it doesn't, the job ends at its time limit, with another message.
"${launch[@]}" -n 2 ./trainer --steps 2000000000 --time-limit 30 -o endless.safetensors \
  >/dev/null 2>"$scratch/stderr" &
until [[ -e endless.safetensors ]]; do
  kill -0 $! || fail "the job ended: $(cat "$scratch/stderr")"
  sleep 0.05
done
kill -USR1 $!
wait $!
says "interrupted at step $(tail -1 endless.metrics.csv | cut -d , -f 1);"

# A fault on either rank ends both, with one message.
fails() {
  local status=0
  "${launch[@]}" -n 1 ./trainer "${@:3}" : -n 1 ./trainer "${@:3}" "$2" 2>"$scratch/stderr" || status=$?
  [[ $status == 1 ]] || fail "the status is $status"
  prints 1 grep -c 'error: ' "$scratch/stderr"
  says "$1"
}
fails 'from a run with --seed 0' --threads=1 --steps 40 --seed 1 -o two.safetensors
fails "can't read absent.csv" --input=absent.csv --steps 40 -o new.safetensors
