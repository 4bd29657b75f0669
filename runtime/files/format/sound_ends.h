/* Where a sound file says that it ends. libsndfile takes most files that were cut short for
 * complete ones, so this is looked up in their bytes. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_SOUND_ENDS_H
#define SLUICE_RUNTIME_FILES_FORMAT_SOUND_ENDS_H

#include "runtime/files/format/format.h"

/* Refuses a file that is shorter than its header says, and notes an Ogg file with a loose end. */
bool sound_check_end(Reading *reading);
/* Whether an MP3 file starts with a Xing or Info frame, which gives its length. */
bool mp3_states_length(const Reading *reading);

#endif
