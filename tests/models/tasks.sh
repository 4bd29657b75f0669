#!/usr/bin/env bash
# The generators make the tasks that they describe, and the examples that use them train and draw.
# shellcheck source=tests/models/common.sh
source "$(dirname "$0")/common.sh"

cat >tasks.slc <<'MODEL'
use std.random
use tasks.copy with length=8
use tasks.gp
use tasks.images
use tasks.sizes (draw_sizes)
use tasks.wheel

fn near(x, y, tolerance) = all(abs(x - y) < tolerance)

entry verdicts() -> (kept) {
  key = i64(1)
  context, _, labels = copy.sample(key)
  symbols = argmax(context)

  # A scale from U[0.1, 1) has a mean square of 0.37. Matérn's functions are the rougher.
  x = broadcast_to(f32([0, 0.05, 4])[:, none], [1500, 3, 1])
  smooth, rough = [gp.draw_function(key, x, kernel)[..., 0] for kernel in ["rbf", "matern"]]
  fn step(y) = mean((y[:, 0] - y[:, 1]) ** 2)

  sizes = stack([stack(draw_sizes(random.fold_key(key, i), 8)) for i in range(24)])

  picture = f32(reshape(arange(12), [1, 3, 4, 1]))
  xc, yc, xt, yt = images.draw_pixels(key, picture, 5, 7)
  places, values = concat([xc, xt], 1), 255 * (concat([yc, yt], 1)[..., 0] + 0.5)

  points, rewards = wheel.draw_rounds(key, f32([0.5]), 400)
  east, north = [points[..., i] > 0 for i in range(2)]
  best = where(sum(points ** 2, -1) < 0.25, 0, where(north, where(east, 1, 2), where(east, 4, 3)))

  kept = stack([i64(one) for one in [
    all(symbols[:, 0] == 0) and all(symbols[:, 1:] >= 2) and all(labels[:, -1] == 1),
    all(labels[:, :-1] == flip(symbols[:, 1:], 1)),
    near(mean(smooth ** 2), 0.37, 0.04) and near(mean(smooth[:, 0] * smooth[:, 2]), 0, 0.04),
    step(smooth) < step(rough) and step(rough) < 0.05,
    min(sizes) == 3 and max(sizes) == 5 and max(sum(sizes, 1)) == 8,
    near(sort(values), arange(12), 1e-6),
    near(4 * (places[..., 0] + 1) + 1.5 * (places[..., 1] + 1), values, 1e-6),
    all((rewards > 10) == (one_hot(best, 5, bool) and best[..., none] > 0)),
    near(mean(best == 0), 0.25, 0.07)]])
}
MODEL
sluice run tasks.slc -e verdicts --dim B=9 --backend interp -o kept=kept.csv
prints 1 sort -u kept.csv

examples=$root/examples
tiny=(-D d_model=4 -D nhead=1 -D dim_feedforward=4 -D emb_depth=2 -D num_layers=1 --backend interp)
# trains MODEL FLAGS...: for two steps, into run.safetensors.
trains() {
  rm -f run.*
  quietly sluice train "$@" --dim B=2 --steps 2 --validate-every 2 -o run.safetensors
  result validation_loss '< 1e9'
}

for name in lbanp retreever; do
  model=("$examples/gp_regression/$name.slc" "${tiny[@]}")
  trains "${model[@]}" -D max_points=12 --validation-size 2
  result validation_matern '< 0'
done
sluice run "${model[@]}" -e picture -w run.safetensors -o context=context.csv -o curve=curve.csv
awk -F, -f "$examples/gp_regression/plot.awk" context.csv curve.csv >curve.svg
prints 8 grep -c '<circle' curve.svg
sluice dump "$examples/gp_regression/cmanp.slc" "${tiny[@]:0:10}" >/dev/null

for name in tree perceiver_io; do
  trains "$examples/copy_task/$name.slc" "${tiny[@]}" -D length=8 --validation-size 2
done

table 2 9 | tr -d - >flat.csv
printf 'entry forward(x: f32[2, 9]) -> (images) { images = 255 * reshape(x, [2, 3, 3]) }\n' |
  sluice run - --backend interp -i flat.csv -o images.safetensors
model=("$examples/image_completion/model.slc" "${tiny[@]}" -D side=3 -i images.safetensors)
trains "${model[@]}" -D max_points=8 --validation 0.5
sluice run "${model[@]}" -D pictured=2 -D shown=4 -e picture -w run.safetensors -o sheet=sheet.csv
prints 10 grep -c -- '^-1$' <(tr , '\n' <sheet.csv)

model=("$examples/wheel_bandit/model.slc" "${tiny[@]}")
trains "${model[@]}" --dim N=4 --dim M=3 --validation-size 2
echo 0 >delta.csv
sluice run "${model[@]}" -D rounds=20 -e play -w run.safetensors -i delta.csv -o of_chance=chance.csv
# Every point has a winning arm, which pays 39.2 more than the mean.
prints 39 awk '{ print int($1 / 20) }' chance.csv
