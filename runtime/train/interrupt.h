/* Turns Ctrl-C, SIGTERM and SIGUSR1 into a request to stop. A second Ctrl-C ends the process. */
#ifndef SLUICE_RUNTIME_TRAIN_INTERRUPT_H
#define SLUICE_RUNTIME_TRAIN_INTERRUPT_H

#include <stdbool.h>

void interrupt_listen(void);
bool interrupt_is_pending(void);
/* If Ctrl-C or SIGTERM came, ends the process by it, so that a calling script stops too. */
void interrupt_pass_on(void);

#endif
