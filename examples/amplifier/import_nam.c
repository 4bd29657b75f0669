/* import_nam FILE.nam NAME [SIZE] turns a file of Neural Amp Modeler into the model NAME.slc, which
 * uses networks.slc, and the weights NAME.csv.
 *
 * Each option is taken out of the config as it is understood. Any that is left, and isn't switched
 * off, is refused, so an option that this program has never heard of can't be ignored. */
#include <float.h>
#include <jansson.h>
#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_SAMPLE_RATE = 48000, LARGEST_COUNT = 1 << 20 };

/* An output stays in memory until the whole file is understood. */
typedef struct Draft {
    char *text;
    size_t length;
} Draft;

typedef struct Importer {
    const char *path;
    FILE *out, *weights;
    json_t *taken; /* keeps the options that have left the config */
} Importer;

static _Noreturn void refuse(const Importer *importer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "error: %s: ", importer->path);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(1);
}

static const char *shown(const json_t *value) {
    return value ? json_dumps(value, JSON_ENCODE_ANY) : "missing";
}

static bool is_text(const json_t *value, const char *text) {
    return json_is_string(value) && !strcmp(json_string_value(value), text);
}

/* Returns NULL for an option that is absent or null. */
static json_t *take(const Importer *importer, json_t *config, const char *key) {
    json_t *value = json_object_get(config, key);
    json_array_append(importer->taken, value);
    json_object_del(config, key);
    return json_is_null(value) ? NULL : value;
}

static int as_count(const Importer *importer, const json_t *value, const char *key) {
    double number = json_number_value(value);
    if (number < 1 || number > LARGEST_COUNT || number != (int)number)
        refuse(importer, "%s is %s, and should be a whole number from 1 to %d", key, shown(value),
               LARGEST_COUNT);
    return (int)number;
}

/* With a fallback of 0, the option is required. */
static int take_count(const Importer *importer, json_t *config, const char *key, int fallback) {
    const json_t *value = take(importer, config, key);
    return value || !fallback ? as_count(importer, value, key) : fallback;
}

static void take_only(const Importer *importer, json_t *config, const char *key, int supported) {
    int count = take_count(importer, config, key, supported);
    if (count != supported)
        refuse(importer, "%s is %d, and only %d is supported here", key, count, supported);
}

static double take_number(const Importer *importer, json_t *config, const char *key,
                          double fallback) {
    const json_t *value = take(importer, config, key);
    if (value && !json_is_number(value))
        refuse(importer, "%s is %s, and should be a number", key, shown(value));
    return value ? json_number_value(value) : fallback;
}

static bool as_flag(const Importer *importer, const json_t *value, const char *key) {
    if (!json_is_boolean(value))
        refuse(importer, "%s is %s, and should be true or false", key, shown(value));
    return json_is_true(value);
}

static json_t *take_list(const Importer *importer, json_t *config, const char *key) {
    json_t *list = take(importer, config, key);
    if (!json_array_size(list)) refuse(importer, "%s should be a list that isn't empty", key);
    return list;
}

static void refuse_the_rest(const Importer *importer, json_t *config) {
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(config, key, value) {
        if (!json_is_null(value) && !json_is_false(value) &&
            !json_is_false(json_object_get(value, "active")))
            refuse(importer, "the option %s isn't supported", key);
    }
}

/* An activation is its name, or an object with a type and settings. */
static void write_activation(const Importer *importer, const json_t *activation) {
    static const char *const simple[][2] = {
        {"Tanh", "tanh"}, {"Sigmoid", "sigmoid"},         {"ReLU", "relu"},
        {"SiLU", "silu"}, {"Hardswish", "nam.hardswish"}, {"Softsign", "nam.softsign"}};
    json_t *settings = json_deep_copy(activation); /* Several layers may share it. */
    const json_t *type = json_is_object(settings) ? take(importer, settings, "type") : settings;
    if (is_text(type, "LeakyReLU")) {
        fprintf(importer->out, "fn(x) = leaky_relu(x, %.9g)",
                take_number(importer, settings, "negative_slope", 0.01));
    } else if (is_text(type, "Hardtanh")) {
        fprintf(importer->out, "fn(x) = clamp(x, %.9g, ",
                take_number(importer, settings, "min_val", -1));
        fprintf(importer->out, "%.9g)", take_number(importer, settings, "max_val", 1));
    } else {
        size_t i = 0;
        while (!is_text(type, simple[i][0]))
            if (++i == sizeof simple / sizeof *simple)
                refuse(importer, "the activation %s isn't supported", shown(type));
        fputs(simple[i][1], importer->out);
    }
    refuse_the_rest(importer, settings);
    json_decref(settings);
}

/* These options are one value for all the layers, or a list with one for each. */
static const json_t *take_per_layer(const Importer *importer, json_t *config, const char *key,
                                    size_t layer_count) {
    const json_t *value = take(importer, config, key);
    if (json_is_array(value) && json_array_size(value) != layer_count)
        refuse(importer, "%s has %zu items, for %zu dilations", key, json_array_size(value),
               layer_count);
    return value;
}

static const json_t *of_layer(const json_t *option, size_t layer) {
    const json_t *value = json_is_array(option) ? json_array_get(option, layer) : option;
    return json_is_null(value) ? NULL : value;
}

/* Older files have only the flag `gated`. Returns the name of a function in networks.slc. */
static const char *gating_name(const Importer *importer, const json_t *mode, const json_t *gated) {
    if (!mode) return gated && as_flag(importer, gated, "gated") ? "gated" : "plain";
    if (is_text(mode, "none")) return "plain";
    if (is_text(mode, "gated") || is_text(mode, "blended")) return json_string_value(mode);
    refuse(importer, "the gating_mode %s isn't supported", shown(mode));
}

static void write_layers(const Importer *importer, json_t *config) {
    const json_t *dilations = take_list(importer, config, "dilations");
    size_t count = json_array_size(dilations);
    const char *taps_key = json_object_get(config, "kernel_sizes") ? "kernel_sizes" : "kernel_size";
    const json_t *taps = take_per_layer(importer, config, taps_key, count);
    const json_t *activations = take_per_layer(importer, config, "activation", count);
    const json_t *modes = take_per_layer(importer, config, "gating_mode", count);
    const json_t *gates = take_per_layer(importer, config, "secondary_activation", count);
    const json_t *gated = take(importer, config, "gated");
    for (size_t i = 0; i < count; i++) {
        const char *gating = gating_name(importer, of_layer(modes, i), gated);
        fprintf(importer->out, "    (%d, %d, nam.%s(",
                as_count(importer, of_layer(taps, i), taps_key),
                as_count(importer, of_layer(dilations, i), "a dilation"), gating);
        write_activation(importer, of_layer(activations, i));
        if (strcmp(gating, "plain") != 0) {
            fputs(of_layer(gates, i) ? ", " : ", sigmoid", importer->out);
            if (of_layer(gates, i)) write_activation(importer, of_layer(gates, i));
        }
        fputs(")),\n", importer->out);
    }
}

/* Returns the head's channels. In older files it has one tap, and no object of its own. */
static int write_head(const Importer *importer, json_t *config) {
    json_t *head = take(importer, config, "head");
    json_t *holder = head ? head : config;
    const char *bias_key = head ? "bias" : "head_bias";
    int outputs = take_count(importer, holder, head ? "out_channels" : "head_size", 0);
    int taps = take_count(importer, head, "kernel_size", head ? 0 : 1);
    int dilation = take_count(importer, head, "head_dilation", 1);
    bool bias = as_flag(importer, take(importer, holder, bias_key), bias_key);
    fprintf(importer->out, "head=(%d, %d, %d, %s)", outputs, taps, dilation,
            bias ? "true" : "false");
    refuse_the_rest(importer, head);
    return outputs;
}

static void take_fixed_options(const Importer *importer, json_t *config) {
    take_only(importer, config, "condition_size", 1);
    take_only(importer, config, "groups_input", 1);
    take_only(importer, config, "groups_input_mixin", 1);
    json_t *layer1x1 = take(importer, config, "layer1x1");
    if (layer1x1 && !as_flag(importer, take(importer, layer1x1, "active"), "layer1x1's active"))
        refuse(importer, "a layer1x1 that isn't active isn't supported");
    take_only(importer, layer1x1, "groups", 1);
    refuse_the_rest(importer, layer1x1);
    take(importer, config, "slimmable"); /* The weights are those of its full size. */
}

static void write_wavenet(const Importer *importer, json_t *config) {
    take(importer, config, "head_scale"); /* It is also the last weight. */
    const json_t *arrays = take_list(importer, config, "layers");
    refuse_the_rest(importer, config);
    fputs(
        "# A head is (channels, taps, dilation, bias), and a layer (taps, dilation, activation).\n"
        "network = nam.WaveNet(\n",
        importer->out);
    int inputs = 1, heads = 0;
    for (size_t i = 0; i < json_array_size(arrays); i++) {
        json_t *array = json_array_get(arrays, i);
        take_fixed_options(importer, array);
        take_only(importer, array, "input_size", inputs);
        int channels = take_count(importer, array, "channels", 0);
        int bottleneck = take_count(importer, array, "bottleneck", channels);
        fprintf(importer->out, "  record(inputs=%d, channels=%d, bottleneck=%d, ", inputs, channels,
                bottleneck);
        int earlier_heads = i ? heads : bottleneck;
        heads = write_head(importer, array);
        fputs(", layers=[\n", importer->out);
        write_layers(importer, array);
        fputs("  ]),\n", importer->out);
        refuse_the_rest(importer, array);
        if (earlier_heads != bottleneck)
            refuse(importer, "a head of %d channels comes before layers of %d", earlier_heads,
                   bottleneck);
        inputs = channels;
    }
    if (heads != 1) refuse(importer, "the last head has %d channels, and should have 1", heads);
    fputs(")\n", importer->out);
}

static void write_lstm(const Importer *importer, json_t *config) {
    take_only(importer, config, "input_size", 1);
    int units = take_count(importer, config, "hidden_size", 0);
    int depth = take_count(importer, config, "num_layers", 0);
    refuse_the_rest(importer, config);
    fprintf(importer->out, "network = nam.LSTM(units=%d, depth=%d)\n", units, depth);
}

static void write_weights(const Importer *importer, const json_t *weights) {
    fprintf(importer->out, "weights = param([%zu])\n", json_array_size(weights));
    fputs("weight\n", importer->weights);
    for (size_t i = 0; i < json_array_size(weights); i++) {
        const json_t *weight = json_array_get(weights, i);
        if (!json_is_number(weight) || fabs(json_number_value(weight)) > FLT_MAX)
            refuse(importer, "weight %zu is %s, which isn't a float", i, shown(weight));
        fprintf(importer->weights, "%.8e\n", (double)(float)json_number_value(weight));
    }
}

/* Later versions may give the weights another meaning, as earlier ones did. */
static void check_version(const Importer *importer, const json_t *model) {
    const json_t *version = json_object_get(model, "version");
    const char *text = json_is_string(version) ? json_string_value(version) : "";
    if (strncmp(text, "0.", 2) != 0 || text[2] < '5' || text[2] > '7' || text[3] != '.')
        refuse(importer, "the version is %s, and only 0.5 to 0.7 are supported", shown(version));
}

/* A container has models of rising size. Each serves the sizes below its max_value, and the last
 * one the rest. */
static json_t *choose_model(const Importer *importer, json_t *file, double size) {
    check_version(importer, file);
    if (!is_text(json_object_get(file, "architecture"), "SlimmableContainer")) {
        if (size < 1) refuse(importer, "a size below 1 needs a SlimmableContainer");
        return file;
    }
    const json_t *choices = take_list(importer, json_object_get(file, "config"), "submodels");
    size_t i = 0;
    while (i + 1 < json_array_size(choices) &&
           size >= take_number(importer, json_array_get(choices, i), "max_value", 0))
        i++;
    json_t *model = json_object_get(json_array_get(choices, i), "model");
    check_version(importer, model);
    return model;
}

/* Old files have no rate, and -1 stands for an unknown one. */
static int sample_rate(const Importer *importer, const json_t *model, int fallback) {
    const json_t *rate = json_object_get(model, "sample_rate");
    if (!rate || json_is_null(rate) || json_number_value(rate) == -1) return fallback;
    return as_count(importer, rate, "sample_rate");
}

static void write_model(const Importer *importer, json_t *file, double size) {
    json_t *model = choose_model(importer, file, size);
    fprintf(importer->out,
            "use networks as nam\nuse std.activations (leaky_relu, relu, silu)\n\n"
            "const sample_rate = %d\ndim T\n\n",
            sample_rate(importer, model, sample_rate(importer, file, DEFAULT_SAMPLE_RATE)));
    const json_t *architecture = json_object_get(model, "architecture");
    json_t *config = json_object_get(model, "config");
    take_only(importer, config, "in_channels", 1);
    take_only(importer, config, "out_channels", 1);
    if (is_text(architecture, "WaveNet"))
        write_wavenet(importer, config);
    else if (is_text(architecture, "LSTM"))
        write_lstm(importer, config);
    else
        refuse(importer, "the architecture %s isn't supported", shown(architecture));
    write_weights(importer, take_list(importer, model, "weights"));
    fputs("\nentry forward(x: f32[T, 1]) -> (y: f32[T, 1]) { y = nam.play(network, weights, x) }\n",
          importer->out);
}

static json_t *load(const Importer *importer) {
    FILE *file = fopen(importer->path, "rb");
    if (!file) refuse(importer, "it can't be opened");
    /* An editor may have put a byte order mark first. */
    int first = getc(file);
    if (first != 0xEF || getc(file) != 0xBB || getc(file) != 0xBF) ungetc(first, file);
    json_error_t error;
    json_t *json = json_loadf(file, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    fclose(file);
    if (!json)
        refuse(importer, "this isn't JSON, at line %d and column %d: %s", error.line, error.column,
               error.text);
    return json;
}

static void save(FILE *stream, Draft *draft, const char *name, const char *extension) {
    char path[FILENAME_MAX];
    bool fits = snprintf(path, sizeof path, "%s.%s", name, extension) < (int)sizeof path;
    FILE *file = fits && !fclose(stream) ? fopen(path, "w") : NULL;
    if (!file || fputs(draft->text, file) < 0 || fclose(file))
        refuse(&(Importer){.path = path}, "it can't be written");
    free(draft->text);
}

int main(int count, char **words) {
    char *end = NULL;
    double size = count == 4 ? strtod(words[3], &end) : 1;
    if (count < 3 || count > 4 || !(size >= 0 && size <= 1) || (end && (*end || end == words[3]))) {
        fputs("usage: import_nam FILE.nam NAME [SIZE], with a size from 0 to 1\n", stderr);
        return 2;
    }
    Draft model = {0}, weights = {0};
    Importer importer = {words[1], open_memstream(&model.text, &model.length),
                         open_memstream(&weights.text, &weights.length), json_array()};
    if (!importer.out || !importer.weights || !importer.taken)
        refuse(&importer, "there is no memory");
    json_t *file = load(&importer);
    write_model(&importer, file, size);
    save(importer.out, &model, words[2], "slc");
    save(importer.weights, &weights, words[2], "csv");
    json_decref(file);
    json_decref(importer.taken);
    return 0;
}
