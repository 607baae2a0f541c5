// Stands where a profiler would: NVTX loads it, and it prints each range with its depth.
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>

#include "support/check.h"

static _Thread_local int depth;

static nvtxDomainHandle_t create_domain(const char *name)
{
    return (nvtxDomainHandle_t)name;
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *range)
{
    CHECK_EQUAL(range->messageType, NVTX_MESSAGE_TYPE_ASCII);
    fprintf(stderr, "range %s %d %s\n", (const char *)domain, depth, range->message.ascii);
    return depth++;
}

static int pop(nvtxDomainHandle_t domain)
{
    CHECK(domain && depth > 0);
    return --depth;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table)
{
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    CHECK(callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size));
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
