#include "compiler/differentiate.h"

#include "passes/autodiff/vjp.h"

bool has_float_result(const Function *function) {
    EACH (i, function->body->results)
        if (function->body->results.items[i]->type.element == ELEMENT_F32) return true;
    return false;
}

static const bool *chosen_results(Arena *arena, const Function *entry, Strings cotangents) {
    if (!cotangents.count) return NULL;
    bool *chosen = NEW_ARRAY(arena, bool, entry->result_names.count);
    EACH (i, entry->result_names)
        chosen[i] =
            strings_contain(cotangents, cotangent_name(arena, entry->result_names.items[i]));
    return chosen;
}

bool differentiate_entries(Module *module, const CompileOptions *options, bool keeps_entries,
                           Error *error) {
    if (options->stream && !keeps_entries)
        return fail_as(error, FAULT_USAGE,
                       "a gradient runs backwards, so --vjp can't go with --stream");
    int count = module->functions.count;
    for (int i = 0; i < count; i++) {
        const Function *entry = module->functions.items[i];
        if (!has_float_result(entry)) continue;
        Function *vjp = derive_vjp(
            module, entry, chosen_results(module->arena, entry, options->cotangents), error);
        if (!vjp) return false;
        if (keeps_entries && module_find_function(module, vjp->name, ROLE_WHOLE))
            return fail(error, entry->span,
                        "the gradient of `%s` would take the name of the entry `%s`", entry->name,
                        vjp->name);
        PUSH(module->arena, module->functions, vjp);
    }
    int added = module->functions.count - count;
    if (!added)
        return fail_as(error, FAULT_INPUT,
                       "no result is a float, so there is nothing to differentiate");
    for (int i = 0; !keeps_entries && i < added; i++)
        module->functions.items[i] = module->functions.items[count + i];
    if (!keeps_entries) module->functions.count = added;
    return true;
}
