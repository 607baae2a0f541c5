// How many descriptors and threads this process has.
#pragma once

#include <dirent.h>

#include "check.h"

static inline int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    CHECK(folder);
    int count = -2; // "." and ".."
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static inline int count_descriptors(void)
{
    return count_entries("/proc/self/fd") - 1; // the folder's own
}

static inline int count_threads(void)
{
    return count_entries("/proc/self/task");
}
