/* The LLVM back end: the JIT in this process, and object files for `build`. */
#include "codegen/llvm.h"
#include "compiler/backend.h"
#include "compiler/cache.h"
#include "compiler/home.h"
#include "compiler/toolchain.h"
#include "support/file.h"

/* The loop IR's text leaves out what is added here after it. */
static void describe_module(Text *recipe, const LoopModule *loops) {
    loop_module_print(recipe, loops);
    text_format(recipe, "denormals %d, dispatchers ", loops->keeps_denormals);
    EACH (i, loops->functions)
        text_append(recipe, loops->functions.items[i]->is_dispatcher ? "1" : "0");
    EACH (i, loops->interface->parameters) {
        const Parameter *parameter = loops->interface->parameters.items[i];
        text_append_quoted(recipe, parameter->name);
        text_format(recipe, " %s %s\n", element_name(parameter_storage(parameter)),
                    type_string(recipe->arena, &parameter->type));
    }
}

/* Sluice's own file stands for the way in which it translates the module. */
static bool find_key(const LoopModule *loops, CacheKey *key, Error *error) {
    Arena scratch = {0};
    Text recipe = {.arena = &scratch};
    const char *library = NULL;
    bool ok = jit_describe_host(&recipe, &library, error);
    if (ok) {
        recipe_add_file(&recipe, library);
        recipe_add_file(&recipe, find_own_file(&scratch));
        describe_module(&recipe, loops);
        *key = recipe_key(&recipe);
    }
    arena_release(&scratch);
    return ok;
}

static bool find_object(Text *object, const LoopModule *loops, Error *error) {
    CacheKey key;
    if (!find_key(loops, &key, error)) return false;
    if (cache_load(key, object)) return true;
    if (!jit_compile(object, loops, NULL, error)) return false;
    cache_store(key, object);
    return true;
}

static void *open_code(const LoopModule *loops, const Externals *externals, Error *error) {
    Arena scratch = {0};
    Text object = {.arena = &scratch};
    const char *library = externals->library;
    Jit *jit = find_object(&object, loops, error)
                   ? jit_link(loops, &object, (Names){&library, library != NULL, 0}, error)
                   : NULL;
    arena_release(&scratch);
    return jit;
}

static void *find(void *code, const char *symbol) {
    return jit_find(code, symbol);
}

static void close_code(void *code) {
    jit_release(code);
}

static const char *compile(LoopModule *loops, const void *weights, const char *folder,
                           Error *error) {
    const char *path = string_format(error->arena, "%s/model.o", folder);
    Error cause = {.arena = error->arena};
    Outputs outputs = {.arena = error->arena};
    FILE *file = outputs_open(&outputs, path, &cause);
    bool ok = file && emit_object(file, loops, (LlvmOptions){.weights = weights}, &cause) &&
              outputs_commit(&outputs, &cause);
    outputs_discard(&outputs);
    return ok || fail_in_scratch(&cause, error) ? path : NULL;
}

const Backend llvm_backend = {"llvm", llvm_is_available, open_code, find, close_code, compile};
