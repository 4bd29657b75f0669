/* Loads the model twice: with its dimensions open, to tell what it is, and then to compile it. */
#include "driver/trainable.h"

#include "driver/describe.h"
#include "driver/load.h"
#include "driver/training.h"
#include "ir/print.h"
#include "runtime/host/train/batch.h"

#include <inttypes.h>

/* Comments, paths and --dim leave it as it is. */
static const char *fingerprint(const Module *module) {
    Text text = {.arena = module->arena};
    EACH (i, module->functions)
        function_print(&text, module, module->functions.items[i]);
    return string_format(module->arena, "%016" PRIx64, hash_bytes(text.data, text.length));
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

Module *load_trainable(const Options *options, Trainable *trainable, Error *error) {
    ParameterTable table = {0};
    Module *module = load_training_module(options, 0, &table, error);
    if (!module) return NULL;
    Model *weights = NEW(error->arena, Model);
    Parameters parameters = {0};
    EACH (i, table)
        PUSH(error->arena, parameters, table.items[i]);
    describe_calls(weights, module, parameters);
    *trainable = (Trainable){
        .weights = weights, .fingerprint = fingerprint(module), .dimensions = options->dimensions};

    Options fixing = *options;
    fixing.dimensions = dimensions_to_fix(module, options->dimensions, error);
    if (!fixing.dimensions.count) return module;
    return load_training_module(&fixing, LOAD_FIXING_DIMENSIONS, &table, error);
}
