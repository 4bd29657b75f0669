# Cuts ETTh1.csv into the customary 12, 4 and 4 months, standardised by the first part, and writes them
# to the folder `out`. The later parts start `context` hours early, so that all their hours are forecast.
function write(name, first, last,    row, column, line) {
    for (row = first; row <= last; row++) {
        line = ""
        for (column = 2; column <= columns; column++)
            line = line (column > 2 ? "," : "") (reading[row, column] - mean[column]) / deviation[column]
        print line > (out "/" name ".csv")
    }
}

BEGIN { FS = ","; if (!month) month = 30 * 24 }

NR > 1 && NF > 1 {
    rows++
    columns = NF
    for (column = 2; column <= NF; column++) reading[rows, column] = $column + 0
}

END {
    if (rows < 20 * month) {
        print FILENAME " has " rows + 0 " hours of readings, and " 20 * month " are needed" > "/dev/stderr"
        exit 1
    }
    year = 12 * month
    for (column = 2; column <= columns; column++) {
        squares = 0
        for (row = 1; row <= year; row++) mean[column] += reading[row, column] / year
        for (row = 1; row <= year; row++) squares += (reading[row, column] - mean[column]) ^ 2
        deviation[column] = sqrt(squares / year)
    }
    write("training", 1, year)
    write("validation", year + 1 - context, 16 * month)
    write("test", 16 * month + 1 - context, 20 * month)
}
