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
