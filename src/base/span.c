#include "base/span.h"

#include <stdio.h>

#include "base/nvtx.h"
#include "base/trace.h"

bool spans_wanted;
static bool profiled;

void spans_reconsider(void)
{
    profiled = nvtx_start();
    spans_wanted = tracing || profiled;
}

void span_record_begin(const char *name, const char *suffix)
{
    if (tracing)
        trace_begin(name, suffix);
    if (profiled) {
        char text[128];
        snprintf(text, sizeof(text), "%s%s", name, suffix);
        nvtx_push(text);
    }
}

void span_record_end(void)
{
    if (profiled)
        nvtx_pop();
    if (tracing)
        trace_end();
}
