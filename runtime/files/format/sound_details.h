/* What a prefix such as `raw,s16,2ch,48000hz:` says about a sound file, besides its format. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_SOUND_DETAILS_H
#define SLUICE_RUNTIME_FILES_FORMAT_SOUND_DETAILS_H

#include "runtime/files/format/pcm.h"

/* What isn't given is zero. */
typedef struct SoundDetails {
    SampleFormat samples;
    int channels, rate;
} SoundDetails;

/* `words` are those after the format's name, each behind a comma, up to a colon. They must suit a
 * file of the format that is read, or that `is_written`. `argument` is for messages. */
bool sound_details_parse(const char *words, FileFormat format, bool is_written,
                         const char *argument, SoundDetails *details, Error *error);

#endif
