// Making teams from a parent. These are collective over it, and return the same on all its PEs:
// false, with a message and no team, for arguments that name none or when no slot is left.
#pragma once

#include "coll/team.h"

// `*child` is NULL on a PE that is left out.
bool team_split_strided(const char *call, struct team *parent, int start, int stride, int size,
                        struct team **child);

bool team_split_2d(const char *call, struct team *parent, int width, struct team **row,
                   struct team **column);
