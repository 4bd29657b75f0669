# shellcheck shell=bash
# Sourced by the benchmarks that need the peers. These are installed under build/ on first use,
# unless SLUICE_BENCH_PYTHON names a Python that has bench/requirements.txt already. The package
# `sluice` is that of build/, or of the folder that SLUICE_BUILD names.

# run_package PACKAGE ARGUMENT... replaces the shell with one of the Python packages in bench/.
run_package() {
    local bench venv
    bench=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
    venv=$bench/../build/bench/venv
    if [[ -z ${SLUICE_BENCH_PYTHON:-} ]] && ! cmp -s "$bench/requirements.txt" "$venv/installed.txt"; then
        echo "Installing the peers into build/bench/venv (several GB, once)." >&2
        python3 -m venv "$venv"
        "$venv/bin/python" -m pip install --quiet -r "$bench/requirements.txt"
        cp "$bench/requirements.txt" "$venv/installed.txt"
    fi
    PYTHONPATH=$bench:${SLUICE_BUILD:-$bench/../build}/python exec "${SLUICE_BENCH_PYTHON:-$venv/bin/python}" -m "$@"
}

# run_on_one_thread PACKAGE ARGUMENT... does the same, for peers that are timed on one thread.
run_on_one_thread() {
    # These keep glibc from returning the peers' temporaries to the kernel, which would charge the
    # peers for page faults in every call.
    export MALLOC_MMAP_THRESHOLD_=1073741824 MALLOC_TRIM_THRESHOLD_=4294967296 MALLOC_TOP_PAD_=268435456
    export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
    run_package "$@"
}
