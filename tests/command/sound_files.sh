#!/usr/bin/env bash
# Sound in other formats than WAV and at other rates, against sox and against formulas.
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/common.sh"

cat >model.slc <<'MODEL'
const sample_rate = 16000
dim T, C
entry forward(x: f32[T, C]) -> (y) { y = x }
entry loud(x: f32[T, 2]) -> (y) { y = 4 * x }
entry broken(x: f32[T, 2]) -> (y) { y = x / 0 * 0 }
entry hold(x: f32[T, 2]) -> (y) { y = reshape(stack([x, x, x], 1), [3 * T, 2]) }
entry bytes(x: i64[T]) -> (y) { y = x }
MODEL
sluice build model.slc --stream T --target generic -o model
sox() { command sox -V1 -D "$@"; }
tones() { sox -n -r "$1" -c 2 "${@:2}" synth 1.5 sine 440 sine 1000 vol 0.5; }
tones 16000 -b 16 in.wav
./model -i in.wav -o in.csv

# near FILE TOLERANCE: away from its ends, the table has the tones at 16,000 Hz, for 1.5 seconds.
near() {
  awk -F , -v most="$2" 'function off(got, hertz) { return (got - sin(hertz * (NR - 1) * atan2(0, -1) / 8000) / 2) ^ 2 > most ^ 2 }
    NR > 1500 && NR < 22500 && (off($1, 440) || off($2, 1000)) { print "row " NR ": " $0; exit 1 }
    END { if (NR != 24000) { print NR " rows"; exit 1 } }' "$1" >&2 || fail "$1 doesn't have the tones"
}

# Lossless formats are exact in both directions: whole and streamed, named rightly, wrongly or not at all.
for kind in flac aiff au caf w64 sph; do
  sox in.wav "in.$kind"
  ./model -i "in.$kind" -o - | cmp - in.csv
  ./model -i - --stream T -o - < <(cat "in.$kind") | cmp - in.csv
  ./model -i "in.$kind" --stream T -o "out.$kind"
  sox "out.$kind" -t s16 - | cmp - <(sox in.wav -t s16 -)
done
for name in misnamed.wav misnamed.txt misnamed; do
  cp in.flac $name
  sluice run model.slc --backend interp -i $name -o - | cmp - in.csv
done
./model -i in.wav -o flac,s16:- | cat >piped.flac
prints '16 24000' echo "$(soxi -b piped.flac) $(soxi -s piped.flac)"
sox in.wav -t flac - trim 0 | ./model -i - -o - | cmp - in.csv

for kind in ogg opus mp3; do
  ./model -i in.wav -o "in.$kind"
  ./model -i - -o got.csv <"in.$kind"
  near got.csv 0.06
  ./model -i "in.$kind" --stream T -o - | cmp - got.csv
done
for kind in flac aiff ogg mp3 wav; do
  ./model -i raw,s16,2ch:/dev/null -o "empty.$kind"
  prints 'y: f32[0, 2]' ./model -i "empty.$kind"
done

# An MP3 file that doesn't state its length is read to its end, though its bit rate falls.
sox -R -n -r 16000 -c 2 falling.wav synth 0.5 noise pad 0 4
./model -i falling.wav -o falling.mp3
LC_ALL=C sed '0,/Xing/s//\x00\x00\x00\x00/' falling.mp3 >bare.mp3
(($(./model -i bare.mp3 -o - | wc -l) >= 72000)) || fail "the MP3 file was cut short"
head -c -10 bare.mp3 >cut.mp3
quietly ./model -i cut.mp3 -o -
says truncated
(($(wc -l <"$scratch/stdout") >= 72000 - 576)) || fail "more than a frame was lost"

# A download that stopped half way isn't taken for a shorter sound.
for kind in flac aiff au w64 mp3 ogg; do
  head -c $(($(wc -c <"in.$kind") * 9 / 10)) "in.$kind" >"cut.$kind"
  if [[ $kind == ogg ]]; then quietly ./model -i cut.ogg; else refuses 1 ./model -i "cut.$kind"; fi
  says truncated
done

# No sound is text, unless a prefix asks for its bytes.
refuses 1 ./model -e bytes -i - <bare.mp3
says '2 channels'
printf '\0\0\0\x20ftypM4A \0\0\0\0' >song.m4a
refuses 1 ./model -e bytes -i song.m4a
says M4A 'convert it'
prints 1 grep -c "i64\[$(wc -c <in.flac)\]" <(./model -e bytes -i text:in.flac)
echo 'ID3 tags, OggS and fLaC' >words
prints 1 grep -c 'i64\[24\]' <(./model -e bytes -i words)

# Other rates come to the model's, without a delay.
for rate in 8000 44100 48000; do
  tones $rate -b 24 other.flac
  quietly ./model -i other.flac -o got.csv
  says "other.flac: resampled from $rate Hz"
  near got.csv 0.0001
done

# A file has the model's rate, unless its prefix gives another.
quietly ./model -i other.flac -o out.wav -o wav,s24,44100hz:back.wav
prints '16000 44100 66150' echo "$(soxi -r out.wav) $(soxi -r back.wav) $(soxi -s back.wav)"
quietly ./model -i back.wav -o got.csv
near got.csv 0.0001
quietly ./model -e hold -i in.wav -o out.wav -o wav,48000hz:held.wav
says 'written at 16000 Hz' '`wav,48000hz:`'
prints '48000 72000' echo "$(soxi -r held.wav) $(soxi -s held.wav)"
cmp <(tail -c +59 out.wav) <(tail -c +59 held.wav)

# Integers are clipped with a note, and can't hold a NaN.
for output in loud.flac wav,s16:loud.wav; do
  quietly ./model -e loud -i in.wav -o $output
  says clipped
  sox "${output#*:}" -t s16 - | cmp - <(sox in.wav -t s16 - vol 4)
  refuses 1 ./model -e broken -i in.wav -o $output
  says 'NaN at position 0'
done

for argument in raw:- in.pcm raw,s17:- raw,s16,0ch:- raw,s16,u8:- wav,s16:in.wav csv,2ch:in.csv; do
  refuses 2 ./model -i $argument
done
for argument in raw:- mp3,s16:out flac,f32:out wav,s16be:out raw,alaw:out; do
  refuses 2 ./model -i in.wav -o $argument
done
refuses 1 ./model -i raw,s16,2ch:in.wav
says 'this is a WAV file'
refuses 1 ./model -i in.wav -o raw,s16,1ch:-
says '1 channel'
refuses 1 ./model -i raw,s16,2ch,1hz:/dev/null
says 'too far apart'

# The libraries are loaded only when they are needed, and an error names the missing package.
mkdir absent
touch absent/libsndfile.so.1 absent/libsoxr.so.0
without() { LD_LIBRARY_PATH="$PWD/absent" "$@"; }
for command in ./model 'sluice run model.slc --backend interp'; do
  quietly without $command -i in.wav -o out.wav
  refuses 1 without $command -i - <in.mp3
  says 'MP3 sound' 'install libsndfile1'
  refuses 1 without $command -i in.wav -o out.flac
  says 'install libsndfile1'
  refuses 1 without $command -i back.wav --stream T
  says '44100 to 16000' 'install libsoxr0'
done
