# shellcheck shell=bash
# What the tests of GPUs share. They run OpenCL on the CPU, where compiling takes most of the time.
# shellcheck source=tests/command/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../command/common.sh"

export POCL_CACHE_DIR=$scratch/pocl POCL_WORK_GROUP_METHOD=loops POCL_WORK_GROUP_SPECIALIZATION=0
export POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable POCL_MAX_PTHREAD_COUNT=1

needs_opencl() {
  compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null || exit 77
}

# Oclgrind becomes the only OpenCL driver, and writes the faults that it finds to a file.
use_oclgrind() {
  OCL_ICD_VENDORS=$(compgen -G '/usr/lib/oclgrind/liboclgrind-rt-icd.so') || exit 77
  export OCL_ICD_VENDORS OCLGRIND_LOG=$scratch/faults
  export OCLGRIND_DATA_RACES=1 OCLGRIND_UNIFORM_WRITES=1 OCLGRIND_NUM_THREADS=1
  # It charges a kernel with the shared memory of every other whose name begins like its own.
  export OCLGRIND_LOCAL_MEM_SIZE=1000000
}

use_mock_cuda() {
  export LD_LIBRARY_PATH=$build/tests/gpu/mock MOCK_CUDA_LOG=$scratch/log
}

# choose_runner NAME defines on_gpu, which is `sluice` with a device: opencl, cuda, or oclgrind,
# which fails on a race or a stray access.
choose_runner() {
  runner=$1
  case $runner in
  opencl) needs_opencl ;;
  oclgrind) use_oclgrind ;;
  esac
}

on_gpu() {
  if [[ $runner != oclgrind ]]; then
    sluice "$@" --device "$runner"
    return
  fi
  sluice "$@" --device opencl --backend c --disable library-products
  [[ -e $scratch/faults && ! -s $scratch/faults ]] || fail "$(head -n 40 "$scratch/faults")"
}

# close A.csv B.csv: like `agree`, for long sums, and with the same infinities and NaNs.
close() {
  [[ -s $1 ]] || fail "$1 is empty"
  paste -d ' ' <(tr ',' '\n' <"$1") <(tr ',' '\n' <"$2") | awk '
    $1 "" == $2 "" { next }
    NF != 2 || /nan|inf/ || ($1 - $2) ^ 2 > 1e-8 * (1 + $2 ^ 2) { print "element " NR ": " $0; exit 1 }
  ' >&2 || fail "$1 and $2 differ"
}
