/* Random programs' gradients, as random programs of their own. */
#include "tests/random/trial.h"

#include "passes/autodiff/vjp.h"
#include "passes/pipeline.h"

/* Plain names, so that a gradient can be differentiated in turn. */
static void rename_all(Arena *arena, Names *names, char letter) {
    EACH (i, *names)
        names->items[i] = string_format(arena, "%c%d", letter, i);
}

void program_differentiate(RandomProgram *program) {
    Module *module = program->module;
    Error error = {.arena = module->arena};
    Function *vjp = derive_vjp(module, module->functions.items[0], NULL, &error);
    if (!vjp) return;
    vjp->name = "forward";
    rename_all(module->arena, &vjp->argument_names, 'x');
    rename_all(module->arena, &vjp->result_names, 'y');
    module->functions.items[0] = vjp;
}

bool program_expand(RandomProgram *program, Error *error) {
    return run_named_passes(program->module, (Names){&(const char *){"grad"}, 1, 0},
                            &(PassOptions){0}, error);
}
