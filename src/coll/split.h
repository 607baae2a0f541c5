// Makes teams from a parent. src/api calls these on the program's thread. They are collective over
// the parent, and return the same on all its PEs. There is no team after STATUS_INVALID, for
// arguments that name none, or after STATUS_NO_MEMORY. PEs whose arguments differ make the job
// fail.
#pragma once

#include "coll/team.h"

// `*child` is NULL on a PE that is left out.
enum status team_split_strided(const char *call, struct team *parent, int start, int stride,
                               int size, struct team **child);

enum status team_split_2d(const char *call, struct team *parent, int width, struct team **row,
                          struct team **column);
