/* Loads a model with its optimiser, and swaps its entries for those of a trainer. */
#include "compiler/training.h"

#include "compiler/load.h"
#include "ir/tensor/parse.h"
#include "passes/autodiff/training.h"

static const Parameter *first_parameter_read(const Block *block) {
    EACH (i, block->ops) {
        const Op *op = block->ops.items[i];
        const Parameter *read = op->attributes.parameter;
        for (int region = 0; !read && region < op_info(op->kind)->region_count; region++)
            read = first_parameter_read(op->regions[region]);
        if (read) return read;
    }
    return NULL;
}

static bool check_reads_no_parameter(const Function *function, const char *what, Error *error) {
    const Parameter *read = first_parameter_read(function->body);
    return !read || fail(error, function->span, "%s can't read the model's `%s`", what, read->name);
}

static bool check_sample(const Function *sample, Error *error) {
    const char *name = string_format(error->arena, "`%s`", sample->name);
    Values arguments = sample->body->arguments;
    if (arguments.count != 1 || !string_equal(sample->argument_names.items[0], "key") ||
        !type_equal(&arguments.items[0]->type, &(Type){.element = ELEMENT_I64}))
        return fail(error, sample->span, "%s takes one argument, `key: i64`", name);
    return check_reads_no_parameter(sample, name, error);
}

static bool check_sizes(const Function *sizes, Error *error) {
    Values results = sizes->body->results;
    EACH (i, results)
        if (!type_equal(&results.items[i]->type, &(Type){.element = ELEMENT_I64}))
            return fail(error, sizes->span, "`sample_sizes` gives i64 scalars, but `%s` isn't one",
                        sizes->result_names.items[i]);
    if (sizes->dimensions.count)
        return fail(error, sizes->span, "`sample_sizes` can't depend on run-time dimensions");
    return check_sample(sizes, error);
}

static bool derive_entries(Module *module, const char *loss_name, Error *error) {
    Function *update = module->functions.items[--module->functions.count];
    const Function *loss = module_find_function(module, loss_name, ROLE_WHOLE);
    const Function *evaluate = module_find_function(module, "evaluate", ROLE_WHOLE);
    Function *sample = module_find_function(module, "sample", ROLE_WHOLE);
    Function *sizes = module_find_function(module, "sample_sizes", ROLE_WHOLE);
    if (!check_reads_no_parameter(update, "the optimizer", error)) return false;
    if (sample && !check_sample(sample, error)) return false;
    if (sizes && !check_sizes(sizes, error)) return false;
    Function *gradient = derive_gradient(module, loss, error);
    Function *evaluation =
        gradient ? derive_evaluation(module, evaluate ? evaluate : loss, error) : NULL;
    if (!evaluation) return false;
    Function *entries[] = {gradient, evaluation, update, sample, sizes};
    module->functions.count = 0;
    for (int i = 0; i < COUNT_OF(entries); i++)
        if (entries[i]) PUSH(module->arena, module->functions, entries[i]);
    return true;
}

const char *loss_entry_name(const CompileOptions *options) {
    return options->entries.count ? options->entries.items[0] : "loss";
}

Module *load_training_module(const CompileOptions *options, unsigned flags,
                             ParameterTable *parameters, Error *error) {
    const char *loss = loss_entry_name(options);
    if (options->entries.count > 1) {
        fail_as(error, FAULT_USAGE, "training takes one loss, but -e is given %d times",
                options->entries.count);
        return NULL;
    }
    if (is_ir_text(&options->source)) {
        fail(error, (Span){0}, "%s is IR, which has no optimizer; train the model that it is from",
             options->source.path);
        return NULL;
    }
    CompileOptions one = *options;
    one.entries = (Strings){&loss, 1, 0};
    Module *module = load_module(&one, (flags & LOAD_FIXING_DIMENSIONS) | LOAD_FOR_TRAINING, error);
    if (!module || !derive_entries(module, loss, error)) return NULL;
    *parameters = (ParameterTable){module->parameters.items, module->parameters.count, 0};
    module->parameters.count = module->parameters.capacity = 0;
    return module;
}
