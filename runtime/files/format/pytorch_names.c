/* Finds the tensors in a pickle, and names each by the keys that lead to it. So
 *
 *     {"model": {"fc.weight": w}, "epoch": 3, "losses": [a, b]}
 *
 * has the tensors `model.fc.weight`, `losses.0` and `losses.1`. */
#include "runtime/files/format/pytorch.h"

#include <fnmatch.h>
#include <inttypes.h>

enum { MOST_TENSORS = 250000, LONGEST_NAME = 1000 };

/* What a checkpoint's settings and counters are made with. Their results are passed over. */
static const char *const DATA_MAKERS[] = {
    "collections.*",
    "datetime.*",
    "pathlib.*",
    "_codecs.encode",
    "copy*reg._reconstructor",
    "argparse.Namespace",
    "types.SimpleNamespace",
    "torch.Size",
    "torch.device",
    "torch.torch_version.TorchVersion",
    "torch.serialization._get_layout",
    "numpy.dtype",
    "numpy.*.multiarray.scalar",
    "numpy.*.multiarray._reconstruct",
    "numpy.*.numeric._frombuffer",
    "*builtin*.set",
    "*builtin*.frozenset",
    "*builtin*.bytes",
    "*builtin*.bytearray",
    "*builtin*.complex",
    "*builtin*.slice",
    "*builtin*.*range",
};

static bool makes_data(const Pickled *call) {
    for (int i = 0; i < COUNT_OF(DATA_MAKERS); i++)
        if (!fnmatch(DATA_MAKERS[i], call->text, 0)) return true;
    return false;
}

static bool fail_on_object(Reading *reading, const Pickled *object, const char *name) {
    const char *place = *name ? string_format(reading->store->arena, " under `%s`", name) : "";
    return reading_fail(reading,
                        "it holds a whole module or other object%s, `%s`, which only running its "
                        "code could rebuild; " SAVE_STATE_DICT,
                        place, object->text);
}

bool torch_check_calls(Reading *reading, const Pickle *pickle) {
    if (pickle->root->kind == PICKLE_INSTANCE && !pickle->root->pairs.count)
        return fail_on_object(reading, pickle->root, "");
    EACH (i, pickle->externals) {
        const Pickled *call = pickle->externals.items[i];
        if (call->kind == PICKLE_CALL && !is_torch_tensor(call) && !makes_data(call))
            return reading_fail(reading,
                                "loading it would run `%s`, and Sluice runs no code from a file; "
                                "save only the model's state_dict()",
                                call->text);
    }
    return true;
}

typedef struct Walk {
    TorchFile *file;
    Reading *reading;
    char name[LONGEST_NAME + 2]; /* of the value in hand, with room for a dot */
    int steps;
} Walk;

static void add_unsearched(Arena *arena, PickledList *pending, Pickled *value) {
    if (!value || value->is_searched) return;
    value->is_searched = true;
    PUSH(arena, *pending, value);
}

/* Whether an object's arguments or attributes lead to a tensor. No value is searched twice, since
 * the first tensor that is found ends the reading. */
static bool hides_tensor(Arena *arena, const Pickled *object) {
    PickledList pending = {0};
    add_unsearched(arena, &pending, object->arguments);
    add_unsearched(arena, &pending, object->state);
    while (pending.count) {
        const Pickled *value = pending.items[--pending.count];
        if (is_torch_tensor(value)) return true;
        add_unsearched(arena, &pending, value->arguments);
        add_unsearched(arena, &pending, value->state);
        EACH (i, value->items)
            add_unsearched(arena, &pending, value->items.items[i]);
        EACH (i, value->pairs)
            add_unsearched(arena, &pending, value->pairs.items[i]);
    }
    return false;
}

static bool add_tensor(Walk *walk, const Pickled *call) {
    Reading *reading = walk->reading;
    if (reading->file->tensors.count >= MOST_TENSORS)
        return reading_fail(reading, "it has more than %d tensors", MOST_TENSORS);
    const char *name = *walk->name ? walk->name : "tensor";
    HostTensor tensor = {.name = string_copy(reading->store->arena, name, strlen(name))};
    return torch_tensor(walk->file, call, &tensor) && reading_add(reading, tensor);
}

static bool visit(Walk *walk, Pickled *value, size_t length);

/* The name so far has `length` bytes. A value without a key that is a string or an integer is
 * named by its position. */
static bool visit_member(Walk *walk, size_t length, const Pickled *key, int position,
                         Pickled *value) {
    if (++walk->steps > PICKLE_MOST_OPERATIONS)
        return reading_fail(walk->reading, "it has more than %d values", PICKLE_MOST_OPERATIONS);
    if (!value->arguments && !value->items.count && !value->pairs.count) return true;
    char *end = walk->name + length;
    size_t room = sizeof walk->name - length;
    if (key && key->kind == PICKLE_STRING && *key->text)
        length += (size_t)snprintf(end, room, "%s", key->text);
    else if (key && key->kind == PICKLE_INTEGER)
        length += (size_t)snprintf(end, room, "%" PRId64, key->integer);
    else
        length += (size_t)snprintf(end, room, "%s%d", key ? "#" : "", position);
    if (length > LONGEST_NAME)
        return reading_fail(walk->reading, "a name, with the keys above it, has more than %d bytes",
                            LONGEST_NAME);
    return visit(walk, value, length);
}

/* Python 2 gave an OrderedDict its contents as one argument, a list of pairs. */
static const Pickled *listed_pairs(const Pickled *value) {
    bool is_ordered =
        value->kind == PICKLE_CALL && string_equal(value->text, "collections.OrderedDict");
    return is_ordered && value->arguments->items.count == 1 ? value->arguments->items.items[0]
                                                            : NULL;
}

static bool visit_members(Walk *walk, const Pickled *value, size_t length) {
    EACH (i, value->items)
        if (!visit_member(walk, length, NULL, i, value->items.items[i])) return false;
    for (int i = 0; i < value->pairs.count; i += 2)
        if (!visit_member(walk, length, value->pairs.items[i], i / 2, value->pairs.items[i + 1]))
            return false;
    const Pickled *listed = listed_pairs(value);
    for (int i = 0; listed && i < listed->items.count; i++) {
        PickledList pair = listed->items.items[i]->items;
        if (pair.count != 2) return reading_fail(walk->reading, "a dictionary is damaged");
        if (!visit_member(walk, length, pair.items[0], i, pair.items[1])) return false;
    }
    return true;
}

/* Each level adds to the name, so the longest name also bounds the recursion. */
static bool visit(Walk *walk, Pickled *value, size_t length) {
    Arena *arena = walk->reading->store->arena;
    TensorFile *file = walk->reading->file;
    if (is_torch_tensor(value)) return add_tensor(walk, value);
    if (value->is_open || value->kind == PICKLE_PERSISTENT) return true;
    if (!listed_pairs(value) && hides_tensor(arena, value))
        return fail_on_object(walk->reading, value, walk->name);
    if (length) walk->name[length++] = '.';
    int before = file->tensors.count;
    value->is_open = true;
    if (!visit_members(walk, value, length)) return false;
    value->is_open = false;
    if (length && file->tensors.count > before)
        PUSH(arena, file->parts, string_copy(arena, walk->name, length));
    return file->parts.count <= MOST_TENSORS ||
           reading_fail(walk->reading, "it has more than %d dictionaries and lists of tensors",
                        MOST_TENSORS);
}

bool torch_add_tensors(TorchFile *file, Pickled *root) {
    Walk walk = {.file = file, .reading = file->reading};
    int before = walk.reading->file->tensors.count;
    return visit(&walk, root, 0) && (walk.reading->file->tensors.count > before ||
                                     reading_fail(walk.reading, "it holds no tensors"));
}
