// How wire-up waits on its sockets. Its waits end when the job fails, and at the calling thread's
// timeout or interrupt (base/wait_limits.h). What ends for one of these reasons sets errno to
// ECANCELED, and the caller, who knows what was awaited, then calls boot_give_up. Only src/boot
// calls this, on the thread that waits.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "socket/deadline.h"

// Each starts the thread's timeout afresh. Only the first also puts off the interrupt check.
void boot_wait_begin(void);
void boot_wait_note_progress(void);

// To be asked after each sleep, of which none may last beyond boot_wait_next_check.
bool boot_wait_goes_on(void);
uint64_t boot_wait_next_check(uint64_t deadline);

// Makes the job fail if the wait has reached one of the thread's limits. `awaited` is as "PE 3 to
// connect".
void boot_give_up(const char *call, const char *awaited);

// socket_await, socket_send and socket_receive of socket/socket.h, as such waits.
bool boot_await(int socket, uint64_t deadline);
bool boot_send(int socket, const void *bytes, size_t length);
bool boot_receive(int socket, void *bytes, size_t length);

// Makes the job fail after one of those has failed on a socket to `pe`.
void boot_report_failure(const char *call, int pe);
