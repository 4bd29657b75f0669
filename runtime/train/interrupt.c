/* The signal handler, and the one variable that it can leave its word in. */
#include "runtime/train/interrupt.h"

#include <signal.h>
#include <stddef.h>

static volatile sig_atomic_t received;

static void receive(int number) {
    received = number;
}

void interrupt_listen(void) {
    struct sigaction action = {.sa_handler = receive, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    action.sa_flags |= SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);
}

bool interrupt_is_pending(void) {
    return received != 0;
}

void interrupt_pass_on(void) {
    if (!received || received == SIGUSR1) return;
    signal(received, SIG_DFL);
    raise(received);
}
