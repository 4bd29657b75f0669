/* Finds the strings that end a generated text, while that text is still growing. */
#ifndef SLUICE_RUNTIME_TEXT_STOP_H
#define SLUICE_RUNTIME_TEXT_STOP_H

#include "support/text.h"
#include "support/vector.h"

/* Cuts the text before the first of the stop strings in it. False if it has none. */
bool cut_at_stop(Text *text, Strings stops);

/* How many bytes of the text are certain: the others may turn out to begin a stop string. */
size_t length_before_stop(const Text *text, Strings stops);

#endif
