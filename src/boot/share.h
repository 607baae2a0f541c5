// Passes descriptors between the PEs of a node, over Unix sockets: the work behind
// boot_share_message. boot.c calls this, on the program's thread.
#pragma once

#include "boot/boot.h"
#include "socket/key.h"

// Collective over the job, once its layout is known.
void share_start(const char *call, struct key key);
void share_stop(void);
// One turn of share_message: the PE of this local rank sends, and the others receive. In a failed
// job `theirs` may get nothing.
void share_from(int rank, const struct node_message *mine, struct node_message *theirs);
void share_message(const struct node_message *mine, node_message_taker *take, void *argument);
