#!/usr/bin/env bash
# Generated code allocates nothing, calls nothing and owns no writable memory, so it is fit for an
# audio thread from its first call.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

needs nm size

write_filter_model
"$CC" -O2 -c "$root/runtime/core/sluice_threads.c"
for form in $forms; do
  for target in portable generic; do
    compile "$form" model filter.slc -D width=40 --random-weights --stream T --target $target
    # Compilers add these by themselves.
    ! nm -u model.o | grep -vE ' (__cpu_\w+|_GLOBAL_OFFSET_TABLE_|__stack_chk_\w+|mem(cpy|move|set))$' ||
      fail "the $form code for $target needs a library"
    ! size -A model.o | grep -v '^\.data\.rel\.ro' | grep -E '^\.t?(data|bss)\S* +[1-9]' ||
      fail "the $form code for $target has writable data"
    link_program no_allocation -fno-builtin model.o sluice_threads.o
    ./no_allocation
  done
done
