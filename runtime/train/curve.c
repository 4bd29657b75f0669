/* Thins a curve as it grows, and draws it as SVG. */
#include "runtime/train/curve.h"

#include <math.h>

enum { WIDTH = 720, HEIGHT = 420, LEFT = 70, RIGHT = 690, TOP = 40, BOTTOM = 370, MOST_TICKS = 8 };

const char PLOT_OPENING[] = "<svg class=\"sluice-loss\"";

static CurvePoint towards(CurvePoint from, CurvePoint to, double part) {
    return (CurvePoint){from.step + part * (to.step - from.step),
                        from.loss + part * (to.loss - from.loss)};
}

void curve_add(Curve *curve, int64_t step, double loss) {
    if (!isfinite(loss)) return;
    if (curve->added >> curve->merges == CURVE_CAPACITY) {
        for (size_t i = 0; i < CURVE_CAPACITY / 2; i++)
            curve->points[i] = towards(curve->points[2 * i], curve->points[2 * i + 1], 0.5);
        curve->merges++;
    }
    int64_t last = curve->added >> curve->merges, held = curve->added - (last << curve->merges);
    CurvePoint point = {(double)step, loss};
    curve->points[last] =
        held ? towards(curve->points[last], point, 1 / (double)(held + 1)) : point;
    curve->count = (int)last + 1;
    curve->added++;
}

/* A logarithmic axis has its ends and ticks in powers of ten. */
typedef struct Axis {
    double low, high, tick;
    bool is_logarithmic;
} Axis;

static Axis axis_over(double low, double high, bool is_logarithmic) {
    if (is_logarithmic) low = log10(low), high = log10(high);
    if (!(high - low > 1e-6 * fabs(high))) high = low + fmax(1, fabs(low));
    double least = (high - low) / MOST_TICKS, power = pow(10, floor(log10(least)));
    double tick = power * (least <= power       ? 1
                           : least <= 2 * power ? 2
                           : least <= 5 * power ? 5
                                                : 10);
    if (is_logarithmic) tick = ceil(tick);
    return (Axis){floor(low / tick) * tick, ceil(high / tick) * tick, tick, is_logarithmic};
}

static double place(const Axis *axis, double value, int from, int to) {
    if (axis->is_logarithmic) value = log10(value);
    return from + (to - from) * (value - axis->low) / (axis->high - axis->low);
}

static int tick_count(const Axis *axis) {
    return (int)lround((axis->high - axis->low) / axis->tick) + 1;
}

static double tick_value(const Axis *axis, int index) {
    double value = (round(axis->low / axis->tick) + index) * axis->tick;
    return axis->is_logarithmic ? pow(10, value) : value;
}

static void draw_grid(Text *svg, const Axis *steps, const Axis *losses) {
    for (int i = 0; i < tick_count(losses); i++) {
        double loss = tick_value(losses, i), y = place(losses, loss, BOTTOM, TOP);
        text_format(svg, "<path d=\"M%d %.1fH%d\" stroke=\"#ddd\"/>", LEFT, y, RIGHT);
        text_format(svg, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n", LEFT - 8,
                    y + 4, loss);
    }
    for (int i = 0; i < tick_count(steps); i++) {
        double step = tick_value(steps, i);
        text_format(svg, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%.10g</text>\n",
                    place(steps, step, LEFT, RIGHT), BOTTOM + 20, step);
    }
    text_format(svg, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">step</text>\n",
                (LEFT + RIGHT) / 2, BOTTOM + 40);
}

typedef struct Series {
    const Curve *curve;
    const char *label, *colour;
    bool has_dots;
} Series;

static void draw_series(Text *svg, const Series *series, int label_x, const Axis *steps,
                        const Axis *losses) {
    if (!series->curve->count) return;
    text_format(svg, "<text x=\"%d\" y=\"%d\" fill=\"%s\">%s</text>\n", label_x, TOP - 16,
                series->colour, series->label);
    text_format(svg, "<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"1.5\"%s points=\"",
                series->colour, series->has_dots ? " style=\"marker:url(#dot)\"" : "");
    EACH (i, *series->curve) {
        CurvePoint point = series->curve->points[i];
        text_format(svg, "%s%.1f,%.1f", i ? " " : "", place(steps, point.step, LEFT, RIGHT),
                    place(losses, point.loss, BOTTOM, TOP));
    }
    text_append(svg, "\"/>\n");
}

void curves_plot(Text *svg, const Curve *training, const Curve *validation) {
    const Series series[] = {{training, "training loss", "#1f6fb2", false},
                             {validation, "validation loss", "#d9650b", true}};
    double last = 1, low = INFINITY, high = -INFINITY;
    for (int i = 0; i < COUNT_OF(series); i++)
        EACH (j, *series[i].curve) {
            CurvePoint point = series[i].curve->points[j];
            last = fmax(last, point.step);
            low = fmin(low, point.loss);
            high = fmax(high, point.loss);
        }
    if (low > high) low = high = 0;
    Axis steps = axis_over(0, last, false),
         losses = axis_over(low, high, low > 0 && high > 30 * low);
    text_format(svg,
                "%s xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"13\">\n"
                "<marker id=\"dot\" overflow=\"visible\"><circle r=\"1.6\" fill=\"%s\"/></marker>\n"
                "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
                PLOT_OPENING, WIDTH, HEIGHT, WIDTH, HEIGHT, series[1].colour);
    draw_grid(svg, &steps, &losses);
    for (int i = 0; i < COUNT_OF(series); i++)
        draw_series(svg, &series[i], LEFT + 110 * i, &steps, &losses);
    text_append(svg, "</svg>\n");
}
