/* Continues a prompt in the style of Shakespeare, through the streaming calls that Sluice emits.
 * The model's state has a fixed size, so every byte costs the same however long the text grows. */
#include "shakespeare.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VOCABULARY = 256, LONGEST_PUSH = 32 };

typedef struct Options {
    const char *prompt;
    double temperature;
    uint64_t length, seed;
} Options;

/* Generated code allocates nothing: the caller owns the state and the workspace. */
typedef struct Stream {
    const shakespeare_weights *weights;
    shakespeare_context context;
    void *state;
    size_t state_size;
    float logits[LONGEST_PUSH][VOCABULARY];
    const float *next; /* the row of `logits` for the byte that comes next */
} Stream;

static void check(shakespeare_status status) {
    if (status == SHAKESPEARE_OK) return;
    fprintf(stderr, "generate: %s\n", shakespeare_status_text(status));
    exit(EXIT_FAILURE);
}

static void *allocate(size_t size) {
    void *memory = malloc(size ? size : 1);
    if (memory) return memory;
    fputs("generate: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

static void stream_open(Stream *stream) {
    shakespeare_forward_dims dims = {.B = 1, .T = LONGEST_PUSH};
    stream->weights = shakespeare_embedded_weights();
    stream->context = (shakespeare_context){.size = sizeof stream->context};
    check(shakespeare_forward_stream_workspace_size(&dims, 0, &stream->context.workspace_size));
    check(shakespeare_forward_state_size(&dims, 0, &stream->state_size));
    stream->context.workspace = allocate(stream->context.workspace_size);
    stream->state = allocate(stream->state_size);
    check(shakespeare_forward_reset(stream->weights, &dims, NULL, &stream->context, stream->state,
                                    stream->state_size, 0));
}

static void stream_close(Stream *stream) {
    free(stream->context.workspace);
    free(stream->state);
}

/* The result is the same however a text is cut into pushes, and longer ones are faster. */
static void stream_push(Stream *stream, const unsigned char *bytes, size_t count) {
    for (size_t first = 0; first < count; first += LONGEST_PUSH) {
        int64_t tokens[LONGEST_PUSH];
        size_t length = count - first < LONGEST_PUSH ? count - first : LONGEST_PUSH;
        for (size_t i = 0; i < length; i++)
            tokens[i] = bytes[first + i];
        shakespeare_forward_dims dims = {.B = 1, .T = (int64_t)length};
        shakespeare_forward_push_args args = {.tokens = tokens, .logits = &stream->logits[0][0]};
        check(shakespeare_forward_push(stream->weights, &dims, &args, &stream->context,
                                       stream->state, stream->state_size, NULL));
        stream->next = stream->logits[length - 1];
    }
}

/* Strictly between 0 and 1, from the top bits of Knuth's 64-bit congruential generator. */
static double random_uniform(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return ((double)(*seed >> 32) + 0.5) * 0x1p-32;
}

/* The largest logit after adding Gumbel noise is a draw from softmax(logits / temperature). */
static unsigned char sample(const float *logits, double temperature, uint64_t *seed) {
    int best = 0;
    double best_score = -INFINITY;
    for (int byte = 0; byte < VOCABULARY; byte++) {
        double score = logits[byte] - temperature * log(-log(random_uniform(seed)));
        if (score > best_score) {
            best = byte;
            best_score = score;
        }
    }
    return (unsigned char)best;
}

static bool parse_count(const char *text, uint64_t *count) {
    char *end = NULL;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && !errno;
}

static bool parse_temperature(const char *text, double *temperature) {
    char *end = NULL;
    *temperature = strtod(text, &end);
    return end != text && !*end && *temperature >= 0 && isfinite(*temperature);
}

static bool parse_option(const char *flag, const char *value, Options *options) {
    if (strcmp(flag, "--length") == 0) return parse_count(value, &options->length);
    if (strcmp(flag, "--seed") == 0) return parse_count(value, &options->seed);
    if (strcmp(flag, "--temperature") == 0) return parse_temperature(value, &options->temperature);
    options->prompt = value;
    return strcmp(flag, "--prompt") == 0 && *value;
}

static void print_usage(FILE *out) {
    fputs("usage: generate [--prompt TEXT] [--length N] [--temperature X] [--seed N]\n"
          "  --prompt TEXT    at least one byte to continue (default \"ROMEO:\")\n"
          "  --length N       how many bytes to add (default 400)\n"
          "  --temperature X  0 always takes the likeliest byte; more is wilder (default 0.7)\n"
          "  --seed N         the same seed gives the same text (default 0)\n",
          out);
}

static void generate(Options options) {
    Stream stream = {0};
    stream_open(&stream);
    stream_push(&stream, (const unsigned char *)options.prompt, strlen(options.prompt));
    fputs(options.prompt, stdout);
    for (uint64_t i = 0; i < options.length && !ferror(stdout); i++) {
        unsigned char byte = sample(stream.next, options.temperature, &options.seed);
        putchar(byte);
        stream_push(&stream, &byte, 1);
    }
    putchar('\n');
    stream_close(&stream);
}

int main(int argc, char **argv) {
    Options options = {.prompt = "ROMEO:", .temperature = 0.7, .length = 400};
    for (int i = 1; i < argc; i += 2) {
        if (strcmp(argv[i], "--help") == 0) {
            print_usage(stdout);
            return EXIT_SUCCESS;
        }
        const char *value = i + 1 < argc ? argv[i + 1] : "";
        if (!parse_option(argv[i], value, &options)) {
            fprintf(stderr, "generate: can't use `%s %s`\n", argv[i], value);
            print_usage(stderr);
            return 2;
        }
    }
    generate(options);
    if (fflush(stdout) == 0 && !ferror(stdout)) return EXIT_SUCCESS;
    perror("generate: standard output");
    return EXIT_FAILURE;
}
