# Draws a CSV of risks, a row for each coverage and a column for each method, as SVG.
function x(coverage) { return 60 + (coverage - 0.5) * 1000 }
function y(risk) { return 320 - risk * 2500 }
function label(left, top, anchor, colour, text) {
    printf "<text x='%.0f' y='%.0f' text-anchor='%s' fill='%s'>%s</text>\n", left, top, anchor, colour, text
}

NR == 1 { methods = split($0, names); next }
{ for (i = 2; i <= NF; i++) points[i] = points[i] sprintf("%.1f,%.1f ", x($1), y($i)) }

END {
    split("- #1f77b4 #d62728 #2ca02c #7f7f7f", colours, " ")
    print "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 600 370' font-family='sans-serif' font-size='13'>"
    print "<rect width='600' height='370' fill='white'/>"
    for (percent = 0; percent <= 12; percent += 2) {
        printf "<path d='M60 %.0f H560' stroke='#ddd'/>\n", y(percent / 100)
        label(52, y(percent / 100) + 4, "end", "black", percent "%")
    }
    for (percent = 50; percent <= 100; percent += 10) label(x(percent / 100), 338, "middle", "black", percent "%")
    label(310, 360, "middle", "black", "coverage, against the error rate among the answers")
    for (i = 2; i <= methods; i++) {
        printf "<polyline points='%s' fill='none' stroke='%s' stroke-width='2'/>\n", points[i], colours[i]
        label(75, 18 * i, "start", colours[i], names[i])
    }
    print "</svg>"
}
