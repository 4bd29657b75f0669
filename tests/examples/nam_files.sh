#!/usr/bin/env bash
# The amplifier example's reader of .nam files, which is the first argument. The files have random
# weights, and expected.csv has the results of NeuralAmpModelerCore, without its fast tanh.
import_nam=$1
# shellcheck source=tests/command/common.sh
source "$(dirname "$0")/../command/common.sh"

cp "$root"/examples/amplifier/{demo.nam,networks.slc} "$root"/tests/examples/amplifier/* .
table 32 1 >x.csv

play() {
  sluice run amp.slc -w weights=amp.csv --backend interp -i x.csv -o y.csv "$@"
}

# gives COLUMN FILE [SIZE]: the model has the results in that column, whole and streamed.
gives() {
  "$import_nam" "$2" amp "${@:3}"
  tail -n +2 expected.csv | cut -d , -f "$1" >wanted.csv
  play
  agree y.csv wanted.csv
  play --stream T --chunk 5
  agree y.csv wanted.csv
}

gives 1 demo.nam
gives 1 demo.nam 0.5
gives 5 demo.nam 0.49
gives 2 a1.nam
holds amp.slc 'sample_rate = 48000'
gives 3 gates.nam
holds amp.slc 'sample_rate = 44100'
gives 4 lstm.nam
{ printf '\xef\xbb\xbf' && sed 's/$/\r/' lstm.nam; } >edited.nam
gives 4 edited.nam

# edit FILE FROM TO
edit() {
  tr '\n' ' ' <"$1" | sed "s/$2/$3/g" >edited.nam
}

# rejects FILE FROM TO MESSAGE
rejects() {
  edit "$@"
  refuses 1 "$import_nam" edited.nam amp
  says "$4"
}

rejects demo.nam '_film": {"active": false' '_film": {"active": true' 'option conv_pre_film'
rejects demo.nam '"head1x1": {"active": false' '"head1x1": {"active": true' 'option head1x1'
rejects demo.nam '"active": true' '"active": false' layer1x1
rejects demo.nam '"groups_input": 1' '"groups_input": 3' 'groups_input is 3'
rejects demo.nam '"negative_slope"' '"slope"' 'option slope'
rejects demo.nam '\[3, 2\]' '[3]' 'kernel_sizes has 1 items, for 2 dilations'
rejects demo.nam '"out_channels": 1, "kernel' '"out_channels": 2, "kernel' 'last head has 2 channels'
rejects a1.nam '"head": null' '"head": {"channels": 2}' 'option head'
rejects a1.nam '"head": null' '"condition_dsp": {}' 'option condition_dsp'
rejects a1.nam '"head_size": 2' '"head_size": 1' 'a head of 1 channels comes before layers of 2'
rejects a1.nam Tanh PReLU 'activation "PReLU"'
rejects a1.nam '"channels": 3' '"channels": 2.5' 'channels is 2.5'
rejects a1.nam '"channels": 3,' '' 'channels is missing'
rejects a1.nam '"0.5.0"' '"0.4.0"' 'version is "0.4.0"'
rejects a1.nam WaveNet ConvNet 'architecture "ConvNet"'
rejects gates.nam blended mixed 'gating_mode "mixed"'
rejects lstm.nam '"input_size": 1' '"input_size": 2' 'input_size is 2'
rejects lstm.nam '"weights": \[' '&1e39, ' 'weight 0 is'
rejects lstm.nam '\].*' '' "isn't JSON"
refuses 1 "$import_nam" lstm.nam amp 0
says SlimmableContainer
refuses 1 "$import_nam" lstm.nam absent/amp

edit lstm.nam '"weights": \[' '&0, '
"$import_nam" edited.nam amp
refuses 1 play
says 'the file has 84 weights, and its config needs 83'
