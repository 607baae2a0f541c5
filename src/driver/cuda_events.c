// Implements struct gpu_events of driver.h on libcuda. stream_order.c calls it, on the program's
// threads.
#include "driver/cuda_driver.h"
#include "driver/cuda_loader.h"

static unsigned create(struct CUevent_st **event)
{
    return libcuda.cuEventCreate(event, CU_EVENT_DISABLE_TIMING);
}

static unsigned destroy(struct CUevent_st *event)
{
    return libcuda.cuEventDestroy(event);
}

static unsigned record(struct CUevent_st *event, struct CUstream_st *stream, bool external)
{
    return libcuda.cuEventRecordWithFlags(event, stream, external ? CU_EVENT_RECORD_EXTERNAL : 0);
}

static unsigned wait_for(struct CUstream_st *stream, struct CUevent_st *event, bool external)
{
    return libcuda.cuStreamWaitEvent(stream, event, external ? CU_EVENT_WAIT_EXTERNAL : 0);
}

static unsigned query(struct CUevent_st *event)
{
    return libcuda.cuEventQuery(event);
}

static unsigned synchronize(struct CUevent_st *event)
{
    return libcuda.cuEventSynchronize(event);
}

static unsigned find_capture(struct CUstream_st *stream, uint64_t *id)
{
    unsigned status = 0;
    unsigned error = libcuda.cuStreamGetCaptureInfo(stream, &status, id);
    // CUDA does not rule out an id of 0.
    *id = !error && status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? *id + 1 : 0;
    return error;
}

static unsigned identify(struct CUstream_st *stream, uint64_t *id)
{
    *id = 0;
    if (!libcuda.cuStreamGetId)
        return CUDA_SUCCESS;
    unsigned long long number = 0;
    unsigned error = libcuda.cuStreamGetId(stream, &number);
    // CUDA does not rule out an id of 0.
    *id = number + 1;
    return error;
}

static const char *describe(unsigned error)
{
    const char *name = NULL;
    libcuda.cuGetErrorName(error, &name);
    return name ? name : "an error that the driver has no name for";
}

const struct gpu_events cuda_events = {create,      destroy,      record,   wait_for, query,
                                       synchronize, find_capture, identify, describe};
