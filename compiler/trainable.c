/* Loads the model twice: with its dimensions open, to tell what it is, and then to compile it. */
#include "compiler/trainable.h"

#include "compiler/describe.h"
#include "compiler/load.h"
#include "compiler/training.h"
#include "runtime/train/batch.h"
#include "support/digest.h"

#include <inttypes.h>

/* Names the way in which the hash is made. Whoever changes that must change this too, so that the
 * checkpoints from before aren't taken for those of another model. */
#define HASH_SCHEME "source1"

/* The strings' order doesn't count. */
static uint64_t digest_set(Strings strings) {
    uint64_t sum = 0;
    EACH (i, strings)
        sum += digest_string(EMPTY_DIGEST, strings.items[i]);
    return sum;
}

/* The text that an ONNX file is translated to is the compiler's work, so the file itself counts. */
static uint64_t digest_onnx(const CompileOptions *given) {
    return digest_bytes(EMPTY_DIGEST, given->source.text, given->source.length) +
           digest_set(given->defines) + digest_set(given->states);
}

/* The fingerprint covers the model, the choice of its loss, and which of its tensors aren't
 * trained. */
static const char *fingerprint(const CompileOptions *options, const Module *module,
                               ParameterTable table) {
    uint64_t digest = options->untranslated ? digest_onnx(options->untranslated) : module->digest;
    Strings untrained = {0};
    EACH (i, table)
        if (table.items[i]->is_buffer) PUSH(module->arena, untrained, table.items[i]->name);
    digest = digest_string(digest, loss_entry_name(options)) + digest_set(untrained);
    return string_format(module->arena, HASH_SCHEME ":%016" PRIx64, digest);
}

/* The batch's size stays open, since a generator makes one example at a time and the last batch of
 * a validation is short. */
static Strings dimensions_to_fix(const Module *module, Strings given, Error *error) {
    const ModelEntry *entry = model_choose_entry(describe_entries(module), "gradient", error);
    int counted = batch_dimension(entry);
    Strings fixed = {0};
    EACH (i, given) {
        const char *name = assignment_split(error->arena, given.items[i]).name;
        if (counted < 0 || !string_equal(name, entry->dimensions[counted].name))
            PUSH(error->arena, fixed, given.items[i]);
    }
    return fixed;
}

Module *load_trainable(const CompileOptions *options, Trainable *trainable, Error *error) {
    ParameterTable table = {0};
    Module *module = load_training_module(options, 0, &table, error);
    if (!module) return NULL;
    Model *weights = NEW(error->arena, Model);
    Parameters parameters = {0};
    EACH (i, table)
        PUSH(error->arena, parameters, table.items[i]);
    describe_calls(weights, module, parameters);
    *trainable = (Trainable){.weights = weights,
                             .fingerprint = fingerprint(options, module, table),
                             .dimensions = options->dimensions};

    CompileOptions fixing = *options;
    fixing.dimensions = dimensions_to_fix(module, options->dimensions, error);
    if (!fixing.dimensions.count) return module;
    return load_training_module(&fixing, LOAD_FIXING_DIMENSIONS, &table, error);
}
