#!/usr/bin/env bash
# The language's `print`: what `run` shows, and that nothing else is touched by it.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

# shows EXPECTED MODEL FLAGS...: all that a run on x.csv writes to standard error.
shows() {
  local expected=$1
  shift
  quietly sluice run "$@" -i x=x.csv --backend interp
  prints "$expected" cat "$scratch/stderr"
}

printf '1\n-2\n3\n' >x.csv
cat >sum.slc <<'MODEL'
dim T
fn double(x) {
  print("in double", x)
  return 2 * x
}
entry forward(x: f32[T]) -> (y: f32[T]) {
  print(exp(0 * x[2:]))
  print("length", T)
  y = recur x_t in double(x) over T from h = 0 {
    if x_t < 0 {
      print("negative", x_t, h)
    }
    print("step")
    next h + x_t
  }
  print("length", T)
}
MODEL
expected='sum.slc:7: exp(0 * x[2:]): f32[1] = [1]
sum.slc:8: length: i64[] = 3
sum.slc:3: in double: f32[3] = [1, -2, 3]
sum.slc:13: step
sum.slc:11: negative (1): f32[] = -4
sum.slc:11: negative (2): f32[] = 2
sum.slc:13: step
sum.slc:13: step
sum.slc:16: length: i64[] = 3'
shows "$expected" sum.slc
shows "$expected" sum.slc --dim T=3

quietly sluice run sum.slc -i x=x.csv -o -
says 'runs on the interpreter' 'in double'
prints $'2\n-2\n4' cat "$scratch/stdout"

# Products are the same, to the byte, as without those lines.
mkdir plain
sed 's/print(.*//' sum.slc >plain/sum.slc
sluice emit sum.slc --target avx2 --stream T -o sum
(cd plain && sluice emit sum.slc --target avx2 --stream T -o sum)
cmp sum.c plain/sum.c
cmp sum.h plain/sum.h

for flags in '--backend c' '--stream T --backend interp' '--vjp y=x.csv --backend interp'; do
  read -ra words <<<"$flags"
  quietly sluice run sum.slc -i x=x.csv "${words[@]}"
  prints "note: \`print\` is left out, because of ${words[0]}" cat "$scratch/stderr"
done

# It gives its argument back, and shows a value once though a gradient computes it again.
cat >slopes.slc <<'MODEL'
dim T
fn product(x) = (recur x_t in x over T from h = 1 with final { next print("h", h * x_t) })[1]
entry forward(x: f32[T]) -> (d_x: f32[T]) {
  _, d_x = grad(product, x)
  _ = while n < 2 over 5 from n = 0 { next print(n) + 1 }
  _ = with_size(i64(x[0]), T, fn(n) = sum(print("head", x[:n])))
}
MODEL
shows 'slopes.slc:2: h: f32[] = 1
slopes.slc:2: h: f32[] = -2
slopes.slc:2: h: f32[] = -6
slopes.slc:5: n: i64[] = 0
slopes.slc:5: n: i64[] = 1
slopes.slc:6: head: f32[1] = [1]' slopes.slc -o -
prints $'-6\n3\n-2' cat "$scratch/stdout"

cat >large.slc <<'MODEL'
entry forward(x: f32[3]) -> (y) {
  y = reshape(f32(arange(200)), [2, 100])
  print("large", where(y == 50, nan, y))
  print("small", stack([x > 0, x < 0]), x[:0])
}
MODEL
shows 'large.slc:3: large: f32[2, 100], min 0, mean 99.7487, max 199, 1 nan
  [[0, 1, 2, ..., 97, 98, 99],
   [100, 101, 102, ..., 197, 198, 199]]
large.slc:4: small (1): bool[2, 3]
  [[true, false, true],
   [false, true, false]]
large.slc:4: small (2): f32[0]' large.slc

# What was printed before a failure is still shown.
cat >fails.slc <<'MODEL'
entry forward(x: f32[3]) -> (y) { y = x[print("index", i64(x))] }
MODEL
refuses 1 sluice run fails.slc -i x=x.csv
says 'index: i64[3] = [1, -2, 3]' 'out of range'
