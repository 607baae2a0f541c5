#include "base/nvtx.h"

bool nvtx_start(void)
{
    return false;
}

void nvtx_push(const char *name)
{
    (void)name;
}

void nvtx_pop(void) {}
