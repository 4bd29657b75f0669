# Draws a CSV of context points (x, y) and one of a curve (x, y, mean, deviation), as SVG.
function at(x, y) { return sprintf("%.1f,%.1f ", 300 + 145 * x, 150 - 130 * y / reach) }

FNR == NR { seen_x[++seen] = $1; seen_y[seen] = $2; next }
{
    x[FNR] = $1; y[FNR] = $2; mean[FNR] = $3; band[FNR] = 2 * $4
    if (1.6 * sqrt($2 * $2) > reach) reach = 1.6 * sqrt($2 * $2)
}

END {
    for (i = 1; i <= FNR; i++) {
        truth = truth at(x[i], y[i])
        means = means at(x[i], mean[i])
        outline = at(x[i], mean[i] + band[i]) outline at(x[i], mean[i] - band[i])
    }
    print "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 600 300' font-family='sans-serif' font-size='13'>"
    print "<rect width='600' height='300' fill='white'/>"
    printf "<polygon points='%s' fill='#1f77b4' opacity='0.2'/>\n", outline
    printf "<polyline points='%s' fill='none' stroke='black' stroke-dasharray='4'/>\n", truth
    printf "<polyline points='%s' fill='none' stroke='#1f77b4' stroke-width='2'/>\n", means
    for (i = 1; i <= seen; i++) printf "<circle r='4' transform='translate(%s)'/>\n", at(seen_x[i], seen_y[i])
    printf "<text x='10' y='18'>%s: the mean and two deviations, from the dots of the dashed function</text>\n", title
    print "</svg>"
}
