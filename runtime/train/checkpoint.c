/* Writes checkpoints, and reads one back if it belongs to this run. */
#include "runtime/train/checkpoint.h"

#include "support/real.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define VERSION "1"

static const char *const CONTENTS_NAMES[] = {[WHOLE_STATE] = "state", [WEIGHTS_ALONE] = "weights"};

static const char *as_safetensors(Arena *arena, const char *path) {
    return string_format(arena, "safetensors:%s", path);
}

static void add_metadata(Arena *arena, TensorFile *file, Contents contents,
                         const Position *position, Identity identity) {
    Text best = {.arena = arena};
    text_append_real(&best, position->best_loss);
    const MetadataEntry entries[] = {
        {"format", "pt"},
        {CHECKPOINT_VERSION_KEY, VERSION},
        {"sluice.contents", CONTENTS_NAMES[contents]},
        {"sluice.model", identity.fingerprint},
        {"sluice.seed", string_format(arena, "%" PRId64, identity.seed)},
        {"sluice.step", string_format(arena, "%" PRId64, position->step)},
        {"sluice.random_counter", string_format(arena, "%" PRId64, position->drawn)},
        {"sluice.best_loss", text_string(&best)},
    };
    for (int i = 0; i < COUNT_OF(entries); i++)
        PUSH(arena, file->metadata, entries[i]);
}

bool checkpoint_write(const char *path, Contents contents, const State *state, Identity identity,
                      Error *error) {
    Arena *arena = error->arena;
    TensorFile file = {0};
    int count = contents == WHOLE_STATE ? state->variables.count : state->parameter_count;
    for (int i = 0; i < count; i++) {
        HostTensor tensor = state->variables.items[i]->tensor;
        tensor.data = state->variables.items[i]->now;
        if (!tensor_file_add(arena, &file, &tensor))
            return fail_as(error, FAULT_INPUT, "`%s` names a parameter and the optimiser's state",
                           tensor.name);
    }
    add_metadata(arena, &file, contents, &state->position, identity);
    Outputs outputs = {.arena = arena, .is_durable = true};
    bool ok = tensor_file_stage(&outputs, as_safetensors(arena, path), &file, error) &&
              outputs_commit(&outputs, error);
    outputs_discard(&outputs);
    return ok;
}

static bool exists(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 || errno != ENOENT;
}

static const char *metadata(const TensorFile *file, const char *key) {
    const char *value = tensor_file_metadata(file, key);
    return value ? value : "";
}

static bool open_checkpoint(TensorStore *store, const char *path, Contents contents,
                            TensorFile *file, Error *error) {
    Error cause = {.arena = error->arena};
    if (!tensor_file_read(store, as_safetensors(store->arena, path), file, &cause))
        return fail_as(error, FAULT_INPUT, "%s exists and won't be overwritten: %s", path,
                       cause.message);
    const char *version = metadata(file, CHECKPOINT_VERSION_KEY);
    if (*version && !string_equal(version, VERSION))
        return fail_as(error, FAULT_INPUT,
                       "%s has the checkpoint format %s, but this Sluice knows only " VERSION, path,
                       version);
    if (*version && string_equal(metadata(file, "sluice.contents"), CONTENTS_NAMES[contents]))
        return true;
    if (contents == WEIGHTS_ALONE)
        return fail_as(error, FAULT_INPUT,
                       "%s exists and won't be overwritten: --best or --export didn't write it",
                       path);
    return fail_as(error, FAULT_INPUT,
                   "%s exists, but is no checkpoint to resume; to start from its weights, give it "
                   "to -w and choose another -o",
                   path);
}

/* A hash is SCHEME:DIGITS. One that was made in another way says nothing about the model. */
static bool is_other_model(const char *stored, const char *own) {
    return !strncmp(stored, own, strcspn(own, ":") + 1) && !string_equal(stored, own);
}

static bool check_identity(const TensorFile *file, Identity identity, bool allows_changes,
                           Error *error) {
    const char *seed = metadata(file, "sluice.seed");
    if (!string_equal(seed, string_format(error->arena, "%" PRId64, identity.seed)))
        return fail_as(error, FAULT_INPUT,
                       "%s is from a run with --seed %s, not %" PRId64
                       "; a new run needs another file",
                       file->path, seed, identity.seed);
    return allows_changes ||
           !is_other_model(metadata(file, "sluice.model"), identity.fingerprint) ||
           fail_as(error, FAULT_INPUT,
                   "%s is from a model with other code or constants; choose another file, or pass "
                   "--allow-changes",
                   file->path);
}

static bool read_variable(const TensorFile *file, Variable *variable, Error *error) {
    Arena *arena = error->arena;
    const HostTensor *wanted = &variable->tensor, *found = tensor_file_find(file, wanted->name);
    if (!found)
        return fail_as(error, FAULT_INPUT, "%s is from another model: it has no `%s`", file->path,
                       wanted->name);
    if (found->refusal || found->type != wanted->type || found->rank != wanted->rank ||
        memcmp(found->shape, wanted->shape, (size_t)found->rank * sizeof *found->shape) != 0)
        return fail_as(error, FAULT_INPUT, "%s is from another model: its `%s` is %s%s, not %s%s",
                       file->path, wanted->name, tensor_element_name(found),
                       tensor_shape_text(arena, found), tensor_element_name(wanted),
                       tensor_shape_text(arena, wanted));
    if (variable->size) memcpy(variable->now, found->data, variable->size);
    return true;
}

/* A tensor that the run has no use for would be lost at the next save. */
static bool read_variables(const TensorFile *file, State *state, Error *error) {
    Map known = {0};
    EACH (i, state->variables) {
        Variable *variable = state->variables.items[i];
        if (!read_variable(file, variable, error)) return false;
        map_set_string(error->arena, &known, variable->tensor.name, variable);
    }
    EACH (i, file->tensors)
        if (!map_get_string(&known, file->tensors.items[i]->name))
            return fail_as(error, FAULT_INPUT, "%s is from another model: this one has no `%s`",
                           file->path, file->tensors.items[i]->name);
    return true;
}

static bool read_position(const TensorFile *file, Position *position, Error *error) {
    Error ignored = {.arena = error->arena};
    const char *best = metadata(file, "sluice.best_loss");
    return (parse_integer(metadata(file, "sluice.step"), 0, INT32_MAX, "", &position->step,
                          &ignored) &&
            parse_integer(metadata(file, "sluice.random_counter"), 0, INT64_MAX / 2, "",
                          &position->drawn, &ignored) &&
            real_parse(error->arena, best, strlen(best), &position->best_loss)) ||
           fail_as(error, FAULT_INPUT, "%s: the checkpoint's metadata is damaged", file->path);
}

bool checkpoint_resume(const char *path, State *state, Identity identity, bool allows_changes,
                       Error *error) {
    if (!exists(path)) return true;
    TensorStore store = {.arena = error->arena};
    TensorFile file = {0};
    bool ok = open_checkpoint(&store, path, WHOLE_STATE, &file, error) &&
              read_variables(&file, state, error) &&
              check_identity(&file, identity, allows_changes, error) &&
              read_position(&file, &state->position, error);
    store_release(&store);
    return ok;
}

bool checkpoint_check_replaceable(const char *path, Identity identity, bool allows_changes,
                                  Error *error) {
    if (!exists(path)) return true;
    TensorStore store = {.arena = error->arena};
    TensorFile file = {0};
    bool ok = open_checkpoint(&store, path, WEIGHTS_ALONE, &file, error) &&
              check_identity(&file, identity, allows_changes, error);
    store_release(&store);
    return ok;
}
