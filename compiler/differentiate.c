#include "compiler/differentiate.h"

#include "passes/autodiff/vjp.h"

bool has_float_result(const Function *function) {
    EACH (i, function->body->results)
        if (value_is_float(function->body->results.items[i])) return true;
    return false;
}

/* Which of the entry's results take a cotangent, or NULL if none does. Their cotangents' names are
 * added to `taken`. */
static const bool *choose_results(Arena *arena, const Function *entry, Strings wanted,
                                  Strings *taken) {
    bool *chosen = NEW_ARRAY(arena, bool, entry->result_names.count);
    int before = taken->count;
    EACH (i, entry->result_names) {
        const char *name = cotangent_name(arena, entry->result_names.items[i]);
        chosen[i] = value_is_float(entry->body->results.items[i]) &&
                    (!wanted.count || strings_contain(wanted, name));
        if (chosen[i]) PUSH(arena, *taken, name);
    }
    return taken->count > before ? chosen : NULL;
}

static bool check_all_taken(Strings wanted, Strings taken, Error *error) {
    EACH (i, wanted)
        if (!strings_contain(taken, wanted.items[i]))
            return fail_as(error, FAULT_USAGE, "no entry has a float result for `%s`",
                           wanted.items[i]);
    return true;
}

bool differentiate_entries(Module *module, const CompileOptions *options, bool keeps_entries,
                           Error *error) {
    if (options->stream && !keeps_entries)
        return fail_as(error, FAULT_USAGE,
                       "a gradient runs backwards, so --vjp can't go with --stream");
    int count = module->functions.count;
    Strings taken = {0};
    for (int i = 0; i < count; i++) {
        const Function *entry = module->functions.items[i];
        const bool *chosen = choose_results(module->arena, entry, options->cotangents, &taken);
        if (!chosen) continue;
        Function *vjp = derive_vjp(module, entry, options->cotangents.count ? chosen : NULL, error);
        if (!vjp) return false;
        if (keeps_entries && module_find_function(module, vjp->name, ROLE_WHOLE))
            return fail(error, entry->span,
                        "the gradient of `%s` would take the name of the entry `%s`", entry->name,
                        vjp->name);
        PUSH(module->arena, module->functions, vjp);
    }
    if (!check_all_taken(options->cotangents, taken, error)) return false;
    int added = module->functions.count - count;
    if (!added)
        return fail_as(error, FAULT_INPUT,
                       "no result is a float, so there is nothing to differentiate");
    for (int i = 0; !keeps_entries && i < added; i++)
        module->functions.items[i] = module->functions.items[count + i];
    if (!keeps_entries) module->functions.count = added;
    return true;
}
