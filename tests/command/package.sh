#!/usr/bin/env bash
# find_package(Sluice) and sluice_add_model, from an installed tree that has been moved.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cmake=${CMAKE:-cmake}
"$cmake" --install "$build" --prefix "$PWD/installed" >/dev/null
prefix="$PWD/moved prefix"
mv installed "$prefix"
[[ -f $prefix/share/doc/sluice/docs/cmake.md ]] || fail "the manual isn't installed"

configure() {
  out="${PWD//$/} build" # CMake itself breaks on a `$` there.
  "$cmake" -S . -B "$out" -G "$1" -DCMAKE_PREFIX_PATH="$prefix" >"$scratch/log" 2>&1 ||
    fail "$(cat "$scratch/log")"
}

make_all() {
  "$cmake" --build "$out" >"$scratch/log" 2>&1 || fail "$(cat "$scratch/log")"
}

# remakes MODEL...: a build compiles just these, and the next one does nothing.
remakes() {
  make_all
  prints "$*" bash -c "sed -n 's/.*Compiling the model //p' \"\$0\" | sort | xargs" "$scratch/log"
  make_all
  ! grep -E 'Compiling|Building|Linking' "$scratch/log" || fail "the build did more"
  sleep 0.05 # so that the next change is later, by the file system's clock
}

check_example() {
  cp -R "$root/examples/cmake_project" "$1 example"
  cd "$1 example"
  configure "$1"
  remakes envelope.slc
  prints '4 6 4.5 3.375' "$out/follow"
  echo $'const attack = 1.0\nconst release = 0.5' >rates.slc
  remakes envelope.slc
  prints '8 8 4 2' "$out/follow"
  echo 3 >gain.csv
  remakes envelope.slc
  prints '12 12 6 3' "$out/follow"
  touch "$prefix/bin/sluice"
  remakes envelope.slc
  cd ..
}

# A weight large enough for a file of its own, in a shard.
write_shard() {
  echo "entry forward() -> (table) { table = full([100000], $1) }" |
    sluice run - --backend interp -o 'check point/part.safetensors'
}

write_project() {
  mkdir 'check point' 'more files'
  write_shard 2
  echo '{"weight_map": {"table": "part.safetensors"}}' >'check point/model.safetensors.index.json'
  echo 'fn shifted(x) = x' >'more files/shift.slc'
  cat >model.slc <<'MODEL'
use shift (shifted)
const factor = 1
dim B, T
table = param([100000])
entry forward(i: i64[B, T]) -> (y: f32[B, T]) { y = shifted(factor * table[i]) }
entry unwanted(x: f32[T]) -> (y: f32[T]) { y = x - mean(x) }
MODEL
  cat >main.c <<'C'
#include "big.h"
#include <stdio.h>
int main(void) {
    static char workspace[1 << 16];
    int64_t i[2] = {0, 99999};
    float y[2];
    size_t size;
    big_context context = {sizeof context, workspace, sizeof workspace};
    big_forward_dims dims = {1};
    return big_forward_state_size(&dims, 0, &size) ||
           big_forward(big_embedded_weights(), &dims, &(big_forward_args){i, y}, &context) ||
           printf("%g\n", y[1]) < 0;
}
C
  cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.20)
project(Options C)
find_package(Sluice 99 QUIET)
if(Sluice_FOUND)
  message(FATAL_ERROR "any version is accepted")
endif()
find_package(Sluice REQUIRED)
find_package(Sluice REQUIRED)
foreach(backend $ENV{BACKENDS})
  sluice_add_model(model-${backend} MODEL model.slc WEIGHTS "check point" PREFIX big STREAM T
    TARGET native ENTRIES forward DEFINES factor=10 DIMS B=2 INCLUDE_DIRS "more files"
    BACKEND ${backend})
  add_executable(with_${backend} main.c)
  target_link_libraries(with_${backend} model-${backend})
endforeach()
CMAKE
}

# gives NUMBER: each back end's model is made again, and computes this.
gives() {
  remakes "${models[@]}"
  for backend in $compiled_backends; do prints "$1" "$out/with_$backend"; done
}

check_options() {
  mkdir "$1 options"
  cd "$1 options"
  write_project
  BACKENDS=${compiled_backends// /;} configure "$1"
  gives 20
  [[ -f $out/model-c.sluice/big.c.weights ]] || fail "the weights have no file of their own"
  write_shard 3
  gives 30

  # A C header, two imports deep; then no longer imported, and then gone.
  if sluice dump "$root/bench/models/activation_c.slc" >/dev/null 2>&1; then
    echo $'use "shift.h" (shift)\nfn shifted(x) = shift(x)' >'more files/shift.slc'
    echo $'#include "by.h"\nfloat shift(float x) { return x + BY; }' >'more files/shift.h'
    echo '#define BY 1' >'more files/by.h'
    gives 31
    echo '#define BY 2' >'more files/by.h'
    gives 32
    echo 'fn shifted(x) = -x' >'more files/shift.slc'
    gives -30
    rm 'more files/'*.h
    remakes
  fi
  cd ..
}

# The model, its import and its weights lie in a folder whose name means something to CMake, Make,
# Ninja or the shell. So does the project, as far as CMake itself allows.
check_awkward_folder() {
  local folder=$PWD/$1$' a"b\\c:d;e#f$g=h|i\nj*'
  mkdir -p "$folder/include" "$1 \$project"
  echo 'fn shifted(x) = x' >"$folder/include/shift.slc"
  echo $'use shift (shifted)\ngain = param([])\nentry forward(x: f32) -> (y) { y = shifted(gain * x) }' \
    >"$folder/model.slc"
  echo 2 >"$folder/gain.csv"
  cd "$1 \$project"
  cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.20)
project(Awkward C)
find_package(Sluice REQUIRED)
sluice_add_model(model MODEL "$ENV{FOLDER}/model.slc" WEIGHTS "gain=$ENV{FOLDER}/gain.csv"
  INCLUDE_DIRS "$ENV{FOLDER}/include" TARGET generic)
CMAKE
  FOLDER=$folder configure "$1"
  remakes model.slc
  for file in model.slc gain.csv include/shift.slc; do
    touch "$folder/$file"
    remakes model.slc
  done
  cd ..
}

models=()
for _ in $compiled_backends; do models+=(model.slc); done
generators=()
if command -v make >/dev/null; then generators+=('Unix Makefiles'); fi
if command -v ninja >/dev/null; then generators+=(Ninja); fi
for generator in "${generators[@]}"; do
  check_example "$generator"
  check_options "$generator"
  check_awkward_folder "$generator"
done
