#include "passes/loop/lower.h"

LoopModule *lower_module(Module *module, Platform platform, const char *prefix) {
    LoopModule *loops = NEW(module->arena, LoopModule);
    *loops = (LoopModule){module->arena, platform, .interface = interface_create(module, prefix)};
    return loops;
}
