/* What a model takes from a checkpoint. Each use is recorded in the module, so that the
 * driver, and later an executable, can refuse a checkpoint that asks for anything else. */
#include "frontend/slc/builtin.h"

#include "support/real.h"

#include <ctype.h>
#include <fnmatch.h>

const char *setting_text(Elaborator *e, const Object *value) {
    if (value->kind == OBJECT_STRING) return value->text;
    if (value->kind != OBJECT_REAL) return object_text(e->arena, value);
    Text text = {.arena = e->arena};
    text_append_real(&text, value->real);
    return text_string(&text);
}

/* The last definition whose name matches the pattern, or NULL. */
static const Define *find_define(Defines defines, const char *pattern) {
    for (int i = defines.count - 1; i >= 0; i--)
        if (!fnmatch(pattern, defines.items[i].name, 0)) return &defines.items[i];
    return NULL;
}

/* Records the use of a setting once, although the top level runs again for each entry. */
static void record_use(Elaborator *e, SettingUse use) {
    const char *key =
        string_format(e->arena, "%s\n%s\n%s\n%s", use.pattern, use.value ? use.value : "",
                      use.absent ? use.absent : "", use.null ? use.null : "");
    if (map_get_string(&e->setting_uses, key)) return;
    map_set_string(e->arena, &e->setting_uses, key, key);
    PUSH(e->arena, e->module->settings, use);
}

/* A word such as "auto" counts as no setting, if `config_default` has made it the default. */
static bool spells_default(const Elaborator *e, const Define *given) {
    EACH (i, e->module->settings) {
        SettingUse use = e->module->settings.items[i];
        if (!use.value && use.absent && isalpha((unsigned char)*use.absent) &&
            string_equal(use.pattern, given->name) && string_equal(use.absent, given->value))
            return true;
    }
    return false;
}

static bool is_null(const FrontendOptions *options, const char *pattern) {
    EACH (i, options->config_nulls)
        if (!fnmatch(pattern, options->config_nulls.items[i], 0)) return true;
    return false;
}

const Object *configured_value(Elaborator *e, const char *pattern, const Object *fallback,
                               const Object *absent, const Object *null) {
    const FrontendOptions *options = e->options;
    const Object *value = options->config_path ? absent : fallback;
    if (find_define(options->defines, pattern)) {
        record_use(e, (SettingUse){.pattern = pattern});
        return value;
    }
    const Define *given = find_define(options->config, pattern);
    if (null && is_null(options, pattern)) value = null;
    if (given && !spells_default(e, given))
        value = read_define(e, given, fallback, options->config_path);
    note_override(e, given ? given->name : pattern, value, fallback);
    record_use(e, (SettingUse){pattern, setting_text(e, value), setting_text(e, absent),
                               null ? setting_text(e, null) : NULL});
    return value;
}

static const Object *builtin_config_value(Elaborator *e, const Builtin *builtin,
                                          const Object *const *arguments) {
    (void)builtin;
    const Object *fallback = arguments[1], *absent = arguments[2] ? arguments[2] : fallback;
    const Object *null = arguments[3];
    check_constant(e, fallback, "`default`");
    check_constant(e, absent, "`absent`");
    if (null) check_constant(e, null, "`null`");
    return configured_value(e, expect_string(e, arguments[0], "`name`"), fallback, absent, null);
}

static const Object *builtin_ignore_config(Elaborator *e, const Builtin *builtin,
                                           const Object *const *arguments) {
    (void)builtin;
    Objects names = expect_list(e, arguments[0], "`names`");
    EACH (i, names)
        record_use(e, (SettingUse){.pattern = expect_string(e, names.items[i], "a name")});
    return make_none();
}

static const Object *builtin_config_default(Elaborator *e, const Builtin *builtin,
                                            const Object *const *arguments) {
    (void)builtin;
    check_constant(e, arguments[1], "`absent`");
    record_use(e, (SettingUse){expect_string(e, arguments[0], "`name`"),
                               .absent = setting_text(e, arguments[1])});
    return make_none();
}

static const Object *builtin_is_overridden(Elaborator *e, const Builtin *builtin,
                                           const Object *const *arguments) {
    (void)builtin;
    const char *name = expect_string(e, arguments[0], "`name`");
    bool is_overridden = find_define(e->options->defines, name) != NULL;
    EACH (i, e->settings)
        is_overridden |= string_equal(e->settings.items[i].name, name);
    return make_bool(is_overridden);
}

static void record_claim(Elaborator *e, WeightClaim claim) {
    EACH (i, e->module->claims) {
        WeightClaim known = e->module->claims.items[i];
        if (known.is_claimed == claim.is_claimed && string_equal(known.pattern, claim.pattern))
            return;
    }
    PUSH(e->arena, e->module->claims, claim);
}

static const Object *builtin_claim_weights(Elaborator *e, const Builtin *builtin,
                                           const Object *const *arguments) {
    Objects names = expect_list(e, arguments[0], "`names`");
    EACH (i, names)
        record_claim(e,
                     (WeightClaim){expect_string(e, names.items[i], "a name"), builtin->variant});
    return make_none();
}

static const Object *builtin_weights_differ(Elaborator *e, const Builtin *builtin,
                                            const Object *const *arguments) {
    (void)builtin;
    StoredWeights stored = e->options->stored;
    const char *name = expect_string(e, arguments[0], "`name`"),
               *other = expect_string(e, arguments[1], "`other`");
    return make_bool(stored.differ && stored.differ(stored.sources, name, other));
}

const Builtin config_builtins[] = {
    {"config_value", "name default absent? null?", builtin_config_value, 0},
    {"config_default", "name absent", builtin_config_default, 0},
    {"ignore_config", "names", builtin_ignore_config, 0},
    {"is_overridden", "name", builtin_is_overridden, 0},
    {"claim_weights", "names", builtin_claim_weights, true},
    {"ignore_weights", "names", builtin_claim_weights, false},
    {"weights_differ", "name other", builtin_weights_differ, 0},
    {0},
};
