# shellcheck shell=bash
# Installing and building, for the scripts that source this file.

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)
jobs=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

export SLUICE_CACHE=off # Tests and checks leave the user's cache of compiled code alone.

build_packages=(build-essential cmake libcmocka-dev libjansson-dev libonig-dev libutf8proc-dev zlib1g-dev
    libonnx-dev libprotobuf-c-dev protobuf-c-compiler)
# Installed where the distribution has them. Sluice builds without.
optional_packages=(llvm-19-dev libclang-19-dev libffi-dev libsndfile1 libsoxr0)
# The tests also give the emitted code to these compilers, link it with OpenBLAS, train over MPI, pipe
# sound through sox, and check the Python package, the editors' syntax files and the example plug-in.
# shellcheck disable=SC2034
test_packages=(libonnx-testdata clang g++ libopenblas-dev libopenmpi-dev openmpi-bin python3-dev
    python3-venv sox vim lilv-utils lv2-dev pkg-config)

heading() {
    printf '\n== %s\n' "$*" >&2
}

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

is_available() {
    [[ $(LC_ALL=C apt-cache policy "$1" 2>/dev/null) =~ Candidate:\ [0-9] ]]
}

apt_get() {
    local as_root=()
    if ((EUID != 0)); then as_root=(sudo); fi
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >&2
}

apt_install() {
    heading "Installing $*"
    # One unreachable source fails the update, though the others may have all that is needed.
    apt_get update || true
    apt_get install --yes --no-install-recommends "$@"
}

# install_missing [PACKAGE...] installs what the build needs, and the given packages.
install_missing() {
    local package missing=()
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        echo "This isn't Debian or Ubuntu, so nothing is installed for you. In their names," >&2
        echo "Sluice needs: ${build_packages[*]} $*" >&2
        echo "and can use: ${optional_packages[*]}" >&2
        return
    fi

    for package in "${build_packages[@]}" "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    if ((${#missing[@]})) && ! apt_install "${missing[@]}"; then
        echo "Could not install the packages. As root, run: apt-get install ${missing[*]}" >&2
        return 1
    fi

    missing=()
    for package in "${optional_packages[@]}"; do
        if ! is_installed "$package" && is_available "$package"; then missing+=("$package"); fi
    done
    if ((${#missing[@]})) && ! apt_install "${missing[@]}"; then
        echo "Going on without ${missing[*]}." >&2
    fi
}

# prepare_python REQUIREMENTS installs those where the package's tests look for their interpreter,
# unless SLUICE_PYTHON names one. Without Python 3.11 there is no package to test.
prepare_python() {
    local venv=$root/build/python-tests
    [[ -z ${SLUICE_PYTHON:-} ]] || return 0
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || return 0
    [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$1"
}

# build FOLDER TARGET [CMAKE_OPTION...]
build() {
    local folder=$1 target=$2
    shift 2
    heading "Building in $folder"
    cmake -S "$root" -B "$folder" --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF \
        -DCMAKE_TARGET_MESSAGES=OFF "$@" >&2
    cmake --build "$folder" --target "$target" --parallel "$jobs" >&2
}

# run_tests FOLDER [CTEST_OPTION...]
run_tests() {
    local folder=$1
    shift
    heading "Testing in $folder"
    (cd "$folder" && ctest --parallel "$jobs" --output-on-failure --no-tests=error "$@")
}

# side_by_side COMMAND ARGUMENT... runs the command on each argument, one on each core, and fails if
# any of them did.
side_by_side() {
    local argument running=0 status=0
    for argument in "${@:2}"; do
        if ((++running > jobs)); then
            wait -n || status=1
            running=$jobs
        fi
        "$1" "$argument" &
    done
    while ((running--)); do wait -n || status=1; done
    return $status
}
