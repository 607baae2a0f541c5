// The failure monitor. Each PE has a second socket to each of its neighbours in wire-up's tree,
// silent until the job hangs or ends. The thread ferry-monitor sleeps on them, so that every PE
// learns of a death or an error whatever else it is doing. Hang queries (src/diag) travel over them
// too.
//
// Where errors return, such news makes the job fail (base/failure.h), and a failure that begins
// here is told to the others. Otherwise it ends the process. A global exit always does.
//
// Wire-up calls the first four functions on the program's thread. Any thread may call the rest.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

#define MONITOR_MESSAGE_BYTES 496
#define NO_NEIGHBOUR (-1)

// Starts the thread. With `announce`, a PE that learns of another's error prints it too, unless the
// two write to the same file.
enum status monitor_start(bool announce);
// Adds a neighbour while the thread runs, the parent first. The monitor owns the socket.
void monitor_add(int pe, int socket);
// Collective, after a barrier: from here on a PE may exit. Joins the thread and keeps the sockets.
// After a failure it waits for no PE, and the sockets are good only for monitor_close.
void monitor_stop(void);
void monitor_close(void);

// Messages of up to MONITOR_MESSAGE_BYTES between neighbours, which are numbered from 0. One is
// dropped if the monitor has stopped, or if the socket stays full. `handler` runs on the monitor's
// thread, and always gets MONITOR_MESSAGE_BYTES bytes.
void monitor_on_message(void (*handler)(int neighbour, const void *message));
void monitor_send(int neighbour, const void *message, size_t size);
// To every neighbour but `except`, which may be NO_NEIGHBOUR.
void monitor_broadcast(int except, const void *message, size_t size);

// Makes every PE begin a global exit, and returns at once. monitor_end_job then waits until they
// have all run their exit handlers.
void monitor_announce_exit(int status);

// Tells every PE that the job ends. While the monitor runs, this returns only when all have
// acknowledged or two seconds have passed, so that no PE mistakes another's exit for the cause.
// Returns false if the monitor was not running, or if a global exit gave up on some PE.
bool monitor_end_job(int status, const char *cause);
// After that, in a global exit, waits for the other PEs once more. Otherwise it does nothing.
void monitor_exit_together(void);

// Makes the job fail because a socket to `pe` has failed with errno. If that PE has sent a cause,
// that is used.
enum status monitor_fail_for_loss(int pe);
