// How many descriptors this process has open.
#pragma once

#include <dirent.h>

#include "check.h"

static inline int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    int count = -3; // ".", ".." and the folder itself
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}
