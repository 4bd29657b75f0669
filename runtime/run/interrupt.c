/* The signal handlers, and the one variable that they can leave their word in. */
#include "runtime/run/interrupt.h"

#include <signal.h>
#include <stddef.h>
#include <unistd.h>

static volatile sig_atomic_t received;

static void receive(int number) {
    received = number;
}

static void tick(int number) {
    (void)number;
    alarm(1);
}

static void receive_and_tick(int number) {
    received = number;
    alarm(1);
}

void interrupt_listen(bool ends_stalls) {
    struct sigaction action = {.sa_handler = tick};
    sigemptyset(&action.sa_mask);
    if (ends_stalls) sigaction(SIGALRM, &action, NULL);
    action.sa_handler = ends_stalls ? receive_and_tick : receive;
    action.sa_flags = SA_RESTART;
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
