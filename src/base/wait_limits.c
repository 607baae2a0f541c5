#include "base/wait_limits.h"

struct wait_limits *wait_limits(void)
{
    static _Thread_local struct wait_limits limits;
    return &limits;
}
