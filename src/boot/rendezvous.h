// Builds wire-up's tree. join.c calls this, on the program's thread.
//
// Each PE connects to PE 0 once, at the address in the unique ID, and is given a parent among the
// PEs that arrived before it. It then opens two sockets to that parent: one for the exchanges of
// tree.h, and one for the failure monitor. So no PE holds more than a few sockets however large the
// job.
#pragma once

#include "boot/unique_id.h"

// For PE 0. Closes the listener, which may be NULL in a failed job.
void rendezvous_serve(const char *call, struct listener *listener);

// For the others. With `root_is_up`, PE 0 is known to listen, so a refused connection fails the
// job. Otherwise PE 0 may be yet to start, and this tries again.
void rendezvous_join(const char *call, const struct unique_id *id, bool root_is_up);

// Tells PE 0, if it listens, not to wait for `pe`.
void rendezvous_withdraw(const struct unique_id *id, int pe);
