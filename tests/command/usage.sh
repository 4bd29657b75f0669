#!/usr/bin/env bash
# Help, the version, and wrong usage, which exits with 2.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

write_filter_model
table 4 3 >x.csv

sluice --version >version.txt
holds version.txt 'sluice 0.'
sluice --help >overview.txt
sluice --man-page >sluice.1
sed 's/\\-/-/g' sluice.1 >page.txt
# shellcheck disable=SC1090
source <(sluice --bash-completion)

# completions WORD...: what bash offers for the last of the words after `sluice`.
completions() {
  COMP_WORDS=(sluice "$@") COMP_CWORD=$#
  _sluice sluice "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  echo "${COMPREPLY[*]}"
}

for command in run generate build emit dump opt explain check bench train import; do
  holds overview.txt "  $command "
  sluice "$command" --help >help.txt
  holds help.txt "usage: sluice $command " Example: --random-weights
  prints "$(cat help.txt)" sluice help "$command"
  # The manual covers every flag.
  mapfile -t flags < <(sed -nE 's/^ +(-., )?(--[a-z0-9-]+).*/\2/p' help.txt)
  for flag in "${flags[@]}"; do grep -qF -e "$flag" "$root"/docs/*.md || fail "$flag is undocumented"; done
  holds page.txt ".SS sluice $command" "${flags[@]}"
  prints "--help ${flags[*]}" completions "$command" filter.slc -
  # The example's flags are real: only its model is missing.
  eval "refuses 1 $(tail -n 1 help.txt)"
  says 'No such file'
  refuses 2 sluice "$command"
  refuses 2 sluice "$command" filter.slc --no-such-flag
  says --no-such-flag
done

prints 'emit explain' completions e
prints bench completions help be
prints hoist completions dump filter.slc --after ho
prints interp completions run --backend = i
prints 'avx2 avx512 avx_vnni avx512_vnni' completions emit --target av
prints '' completions run -i '' # which leaves it to bash's names of files
if command -v groff >/dev/null; then prints '' bash -c 'groff -man -ww -z sluice.1 2>&1'; fi

run=(sluice run filter.slc --random-weights --backend interp -i x.csv)
refuses 2 sluice compile filter.slc
refuses 2 "${run[@]}" other.slc
refuses 2 "${run[@]}" -o
refuses 2 "${run[@]}" --threads 0
refuses 2 "${run[@]}" --threads two
says '`two`'
refuses 2 "${run[@]}" --chunk 3
says --stream
refuses 2 "${run[@]}" --stream T --chunk 0
refuses 2 "${run[@]}" --stream T --dim T=4
refuses 2 "${run[@]}" --dim T
refuses 2 "${run[@]}" --dim T=-1
refuses 2 "${run[@]}" -D width
refuses 2 "${run[@]}" --backend fortran
refuses 2 "${run[@]}" --target vax
refuses 2 "${run[@]}" -i z=x.csv
says '`z`' '`x`'
refuses 2 "${run[@]}" -o z=out.npy
says '`y`, `last`'
refuses 2 "${run[@]}" -o out.npy
says 'NAME=FILE'
refuses 2 sluice run filter.slc --random-weights --backend interp
says '-i x=FILE'
refuses 2 sluice emit filter.slc
refuses 2 sluice emit filter.slc -o out --to fortran
refuses 2 sluice emit filter.slc -o out --disable nothing
refuses 2 sluice build filter.slc -o out --shared --static
refuses 2 sluice build filter.slc -o out --backend interp
refuses 2 sluice dump filter.slc --after nothing
refuses 2 sluice opt filter.slc --passes nothing

# Every spelling of a flag means the same.
expected=$("${run[@]}" -D width=2 --seed 3)
prints "$expected" "${run[@]}" -Dwidth=2 --seed=3
prints "$expected" sluice run --define=width=2 --seed 3 --input x.csv --random-weights --backend interp -- filter.slc
