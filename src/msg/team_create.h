// Makes a team from a list of PEs. Its members have no team in common that they could use alone, so
// they agree on a slot through messages. src/api calls this, on any of the program's threads.
#pragma once

#include "coll/team.h"

// As shmemx_team_create. It checks the list, whose size is above 0.
enum status team_create(const char *call, const int *pes, int size, uint64_t key,
                        struct team **team);
