/* The texts that let JavaScript call a model's WebAssembly. runtime/web/ has the fixed parts. */
#ifndef SLUICE_COMPILER_WEB_SOURCE_H
#define SLUICE_COMPILER_WEB_SOURCE_H

#include "compiler/artifact.h"

/* The function that returns the description. Its number changes with the description's format. */
#define WEB_DESCRIPTION_SYMBOL "sluice_description_1"

/* A string literal of both JSON and JavaScript. */
void emit_json_string(Text *out, const char *string);
/* The model as the JSON that runtime/web/module.mjs reads. */
void emit_web_description(Text *out, const Artifact *artifact);
/* The types `Weights` and `Model`, which runtime/web/module.d.mts refers to. */
void emit_web_types(Text *out, const Artifact *artifact);

#endif
