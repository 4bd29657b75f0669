/* Machine code that is kept on disk from one process to the next (docs/command.md, "The cache").
 *
 * Nothing here fails. A cache that can't be used is empty, and keeps nothing. */
#ifndef SLUICE_COMPILER_CACHE_H
#define SLUICE_COMPILER_CACHE_H

#include "support/sha256.h"
#include "support/text.h"

/* A key is the hash of a recipe: a text that spells out all that shapes the code. */
typedef Sha256 CacheKey;

/* Adds what tells this file from another or from a later version of itself. `path` may be NULL. */
void recipe_add_file(Text *recipe, const char *path);
CacheKey recipe_key(const Text *recipe);

/* Appends the code that is stored under the key, if there is any and it is intact. */
bool cache_load(CacheKey key, Text *code);
/* Stores the code, and removes the least recently used entries that no longer fit. */
void cache_store(CacheKey key, const Text *code);

#endif
