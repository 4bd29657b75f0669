# Draws a CSV of pixels from 0 to 1 as SVG, with a path for each of 16 greys. Negative ones stay blue.
{
    for (first = 1; first <= NF; first = end) {
        grey = int(15 * $first + 0.5)
        for (end = first + 1; end <= NF && int(15 * $end + 0.5) == grey; end++) {}
        if (grey >= 0) runs[grey] = runs[grey] sprintf("M%d %dh%d", first - 1, NR, end - first)
    }
}

END {
    printf "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0.5 %d %d' shape-rendering='crispEdges'>\n", NF, NR
    printf "<rect width='%d' height='%d' fill='#1f77b4'/>\n", NF, NR + 1
    for (grey = 0; grey < 16; grey++) printf "<path stroke='#%x%x%x' d='%s'/>\n", grey, grey, grey, runs[grey]
    print "</svg>"
}
