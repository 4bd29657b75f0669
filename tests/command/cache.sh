#!/usr/bin/env bash
# The cache of compiled code: what finds an entry, what misses it, and what damage and limits do.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

entries=$SLUICE_CACHE/compiled
cat >scale.slc <<'MODEL'
const factor = 2
dim T
entry forward(x: f32[T]) -> (y) { y = factor * x }
MODEL
printf '1\n2\n' >x.csv
printf '#!/bin/sh\necho run >>"%s"\nexec %s "$@"\n' "$scratch/compilations" "$CC" >counting-cc
chmod +x counting-cc
export CC=$PWD/counting-cc

# scales FACTOR FLAG...: the model gives the right result on the back end in hand.
scales() {
  prints "y: f32[2] = $1 $(($1 * 2))" sluice run scale.slc -i x.csv --backend "$backend" -D "factor=$1" "${@:2}"
}

# holds_entries COUNT
holds_entries() {
  [[ $(find "$entries" -type f | wc -l) == "$1" ]] || fail "not $1 entries: $(ls -l "$entries")"
}

# An entry that is written again is a new file, so a link to the old one tells the two apart.
check_reuse() {
  scales 2
  holds_entries 1
  ln -f "$entries"/* first
  : >"$scratch/compilations"
  scales 2
  [[ $(echo "$entries"/*) -ef first && ! -s $scratch/compilations ]] || fail "it was compiled again"
  scales 3
  scales 2 --target generic
  holds_entries 3
}

check_damage() {
  scales 2
  local entry
  entry=$(echo "$entries"/*)
  cp "$entry" intact
  scales 3
  cp "$(find "$entries" -type f ! -path "$entry")" misplaced
  : >empty
  head -c 200 intact >short
  { head -c 300 intact && printf 'damage' && tail -c +307 intact; } >changed
  for damaged in misplaced empty short changed; do
    cp "$damaged" "$entry"
    scales 2
    ! cmp -s "$damaged" "$entry" || fail "the $damaged entry was kept"
  done
}

check_writers_side_by_side() {
  local writers=() writer
  for _ in 1 2 3; do
    scales 2 &
    writers+=($!)
  done
  for writer in "${writers[@]}"; do wait "$writer"; done
  holds_entries 1
  scales 2
}

# There is room for two entries and a half, so the least recently used of three goes.
check_limit() {
  scales 3
  local kept limit
  kept=$(echo "$entries"/*)
  limit=$(wc -c <"$kept" | awk '{ print 2.5 * $1 / 1048576 }')
  scales 5
  echo mine >"$entries/notes"
  touch -t 200001010000 "$entries"/*
  scales 3
  SLUICE_CACHE_SIZE=$limit scales 7
  [[ -f $kept && -f $entries/notes ]] || fail "the wrong file was removed"
  holds_entries 3
}

check_privacy() {
  scales 2
  [[ $(find "$entries" -maxdepth 0 -perm 700) ]] || fail "the folder isn't private"
  touch -t 200001010000 "$entries"/*
  chmod g+w "$entries"
  scales 2
  scales 3
  [[ -z $(find "$entries" -type f -mtime -1) ]] || fail "a folder that others can write to was used"
}

for backend in $compiled_backends; do
  for check in reuse damage writers_side_by_side limit privacy; do
    "check_$check"
    rm -r "$SLUICE_CACHE"
  done
done

backend=c
scales 2
echo '# a new version' >>counting-cc
scales 2
holds_entries 2

# An empty argument changes no operation, but it moves the others.
echo 'entry forward() -> (idle) { idle = zeros([0]) }' >empty.slc
quietly sluice run empty.slc --backend interp -o idle.npy
for backend in $compiled_backends; do
  printf 'entry forward(x: f32[2]) -> (y) {\ny = x + 1\n}\n' >moved.slc
  prints 'y: f32[2] = 2 3' sluice run moved.slc -i x.csv --backend "$backend"
  sed -i 's/f32\[2\]/&, idle: f32[0]/' moved.slc
  prints 'y: f32[2] = 2 3' sluice run moved.slc -i x=x.csv -i idle=idle.npy --backend "$backend"
done

# The place of the cache. One that can't be made is no error.
mkdir home
export HOME=$PWD/home XDG_CACHE_HOME=
SLUICE_CACHE=off scales 2
SLUICE_CACHE=x.csv/cache scales 2
[[ ! -e off && -z $(ls -A home) ]] || fail "a cache was written"
SLUICE_CACHE='' scales 2
entries=home/.cache/sluice/compiled holds_entries 1
SLUICE_CACHE='' XDG_CACHE_HOME=$PWD/caches scales 2
entries=caches/sluice/compiled holds_entries 1

# Cached code holds no address of a linked function, so it calls the one that is linked now.
echo 'float shift(float x);' >shift.h
printf 'use "shift.h" (shift)\ndim T\nentry forward(x: f32[T]) -> (y) { y = shift(x) }\n' >linked.slc
sluice dump linked.slc >/dev/null 2>&1 || exit 0 # This build can't import C.
for backend in $compiled_backends; do
  rm -r "$SLUICE_CACHE"
  for amount in 10 20; do
    echo "float shift(float x) { return x + $amount; }" >shift.c
    prints "y: f32[2] = $((amount + 1)) $((amount + 2))" sluice run linked.slc -i x.csv --backend "$backend" --link shift.c
  done
  holds_entries 1
done
