#include "base/nvtx.h"

#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>

static nvtxDomainHandle_t domain;

// A profiler names its library in this variable, which is also how NVTX finds it.
bool nvtx_start(void)
{
    if (!getenv("NVTX_INJECTION64_PATH"))
        return false;
    if (!domain)
        domain = nvtxDomainCreateA("Ferry");
    return true;
}

void nvtx_push(const char *name)
{
    nvtxEventAttributes_t range = {.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = name};
    nvtxDomainRangePushEx(domain, &range);
}

void nvtx_pop(void)
{
    nvtxDomainRangePop(domain);
}
