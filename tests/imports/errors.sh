#!/usr/bin/env bash
# C that can't be translated, and calls that don't fit.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"

# rejects TEXT CALL C...: with these lines of C, the call is an error at the line marked `//!`, or
# else in the model.
rejects() {
  local text=$1 call=$2 place
  shift 2
  printf '%s\n' "$@" >lib.h
  printf 'use "lib.h" (f)\nentry forward(x: f32[4], n: i64[3]) -> (y) { y = %s }\n' "$call" >model.slc
  place=$(grep -n '//!' lib.h | cut -d: -f1) || true
  refuses 1 sluice dump model.slc
  head -1 "$scratch/stderr" >"$scratch/first"
  if [[ $place ]]; then place="lib.h:$place:"; else place=model.slc:; fi
  holds "$scratch/first" "$place" "$text"
}

# in_body TEXT STATEMENT [DECLARATION]
in_body() {
  rejects "$1" 'f(x)' "${3:-}" 'float f(float x) {' "$2 //!" 'return x; }'
  says model.slc:
}

in_body "expected ';'" 'x = 1 x = 2;'
in_body undeclared 'x = expf(x);'
in_body 'only numbers' 'float *p = &x;'
in_body "pointers can't" 'x = *(float *)&x;'
in_body 'only numbers' 'struct { float a; } s;'
in_body 'structures' 'x = s.a;' 'static const struct { float a; } s = {1};'
in_body 'only numbers' 'x = x * 2.0L;'
in_body recursive 'if (x > 1) return f(x / 2);'
in_body "can't have state" 'calls++;' 'int calls;'
in_body "can't have state" 'static float last; x += last;'
in_body 'no value' 'x += gain;' 'extern const float gain;'
in_body volatile 'volatile float y = x;'
in_body 'printf' 'printf("%f", x);' '#include <stdio.h>'
in_body 'no arguments' 'x += rand();' '#include <stdlib.h>'
in_body 'constant bound' 'while (x > 1) x /= 2;'
in_body 'constant bound' 'for (int i = 0; i < x; i++) x--;'
in_body 'constant bound' 'for (;;) {}'
in_body 'too large' 'for (int i = 0; i < 4000; i++) for (int j = 0; j < 4000; j++) {}'
in_body 'all three' 'UNTIL(x > 1) x++;' '#define UNTIL(c) for (; !(c);)'
in_body goto 'goto end; end:;'
in_body 'directly inside' 'switch ((int)x) { case 0: { case 1: x = 2; } }'
in_body "can't be translated" '__asm__("nop");'
in_body 'must be a constant' 'x = table[(int)x];' 'const float table[2] = {1, 2};'
in_body 'no element 2' 'x = table[2];' 'const float table[2] = {1, 2};'
in_body 'plain list' 'x = table[1];' 'const float table[3] = {[1] = 1, 2};'
in_body '4096 trips' 'for (int i = 0; i < 4097; i++) x = x * x;'
in_body '4096 elements' 'float a[4097] = {1}; x *= a[0];'
in_body 'before it is assigned' 'float y; x += y;'
in_body 'through a pointer' 'x = g(x);' 'float (*g)(float);'

rejects 'file not found' 'f(x)' '#include "missing.h" //!'
rejects 'without a' 'f(x)' 'float f(float x) { //!' 'if (x > 0) return x; }'
rejects recursive 'f(x)' 'float f(float);' 'float g(float x) { return f(x); } //!' \
  'float f(float x) { return g(x); }'
rejects 'argument 1' 'f(x)' 'float f(const float *x); //!'
rejects 'argument 1' 'f(x)' 'float f(float x[4]); //!'
rejects 'must return a number' 'f(x)' 'void f(float x) {} //!'
rejects 'varying number' 'f(x)' 'float f(float x, ...); //!'
rejects 'types of its arguments' 'f()' 'float f(); //!'
rejects 'has no body' 'f(x)' 'static float f(float x); //!'

rejects 'defines no' 'f(x)' 'float g(float x);'
rejects 'needs its argument' 'f(x)' 'float f(float x, float scale);'
rejects 'at most 1' 'f(x, x)' 'float f(float);'
rejects 'i32(...)' 'f(x)' 'int f(int count);'
rejects 'i32(...)' 'f(n)' 'int f(int count);'
rejects 'the float 0.5' 'f(0.5)' 'int f(long count);'
rejects 'the integer 256' 'f(256)' 'int f(unsigned char byte) { return byte; }'
rejects "can't broadcast [4] with [3]" 'f(x, n)' 'float f(float x, float y);'

echo 'float f(float);' >one.h
echo 'float f(double);' >other.h
printf '%s\n' 'use "one.h" (f)' 'use "other.h" (f as g)' \
  'entry forward(x: f32[4]) -> (y) { y = f(g(x)) }' >model.slc
refuses 1 sluice dump model.slc
says 'other types'

for name in out_forward out_prepare; do
  echo "float $name(float);" >one.h
  printf '%s\n' "use \"one.h\" ($name as f)" 'entry forward(x: f32[4]) -> (y) { y = f(x) }' >model.slc
  refuses 1 sluice emit model.slc -o out
  says "$name" --prefix
done
