/* Turns Ctrl-C, SIGTERM and SIGUSR1 into a request to stop. A second Ctrl-C ends the process. */
#ifndef SLUICE_RUNTIME_RUN_INTERRUPT_H
#define SLUICE_RUNTIME_RUN_INTERRUPT_H

#include <stdbool.h>

/* With `ends_stalls`, a write that then makes no progress for a second fails with EINTR, so that a
 * pipe which nobody reads can't keep the process alive. */
void interrupt_listen(bool ends_stalls);
bool interrupt_is_pending(void);
/* If Ctrl-C or SIGTERM came, ends the process by it, so that a calling script stops too. */
void interrupt_pass_on(void);

#endif
