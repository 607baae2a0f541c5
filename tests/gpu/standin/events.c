// Events. The program's streams are the executor's, so these are too.
#include <dlfcn.h>

#include "driver/driver.h"
#include "parts.h"

// It has to be the next definition, as guard.c hides the executor's with its own.
static const struct gpu_events *executor(void)
{
    const struct gpu_driver *(*driver)(void) =
        (const struct gpu_driver *(*)(void))dlsym(RTLD_NEXT, "ferry_cpu_driver");
    REQUIRE(driver);
    return driver()->events;
}

unsigned real_cuEventCreate(struct CUevent_st **event, unsigned flags)
{
    // Timing makes a record slow.
    REQUIRE(flags == CU_EVENT_DISABLE_TIMING);
    standin_count_objects(1);
    return executor()->create(event);
}

unsigned real_cuEventDestroy(struct CUevent_st *event)
{
    standin_count_objects(-1);
    return executor()->destroy(event);
}

unsigned real_cuEventRecordWithFlags(struct CUevent_st *event, struct CUstream_st *stream,
                                     unsigned flags)
{
    return executor()->record(event, stream, flags == CU_EVENT_RECORD_EXTERNAL);
}

unsigned real_cuStreamWaitEvent(struct CUstream_st *stream, struct CUevent_st *event,
                                unsigned flags)
{
    return executor()->wait(stream, event, flags == CU_EVENT_WAIT_EXTERNAL);
}

unsigned real_cuEventQuery(struct CUevent_st *event)
{
    require_relaxed_capture("cuEventQuery");
    return executor()->query(event);
}

unsigned real_cuEventSynchronize(struct CUevent_st *event)
{
    require_relaxed_capture("cuEventSynchronize");
    return executor()->synchronize(event);
}

unsigned real_cuStreamGetCaptureInfo(struct CUstream_st *stream, unsigned *status, uint64_t *id)
{
    unsigned error = executor()->find_capture(stream, id);
    *status = *id ? CU_STREAM_CAPTURE_STATUS_ACTIVE : 0;
    return error;
}

unsigned real_cuStreamGetId(struct CUstream_st *stream, unsigned long long *id)
{
    uint64_t found = 0;
    unsigned error = executor()->identify(stream, &found);
    *id = found;
    return error;
}
