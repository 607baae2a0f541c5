// The sockets behind boot_share_descriptor.
#pragma once

#include "boot/key.h"

// Collective over the job, once its layout is known.
void share_start(const char *call, struct key key);
void share_stop(void);
