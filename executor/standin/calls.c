// The entry to the stand-in driver. cuGetProcAddress gives libferry a wrapper for each function,
// which checks the calling thread, counts the call, injects the failure that a test has asked for,
// and calls real_NAME.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "constants.h"
#include "internal.h"

static pthread_mutex_t driver_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static _Atomic long live_objects;

// The failure that standin_fail has asked for.
static struct {
    const char *name;
    int countdown;
    const char *hit;
} injected;

static struct counter {
    char name[48];
    long calls;
} counters[128];

void lock_driver(void)
{
    pthread_mutex_lock(&driver_lock);
}

bool try_lock_driver(void)
{
    return pthread_mutex_trylock(&driver_lock) == 0;
}

void unlock_driver(void)
{
    pthread_mutex_unlock(&driver_lock);
}

// The child's thread is not the one that took the lock, so it cannot release it.
static void start_child(void)
{
    driver_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    invalidate_after_fork();
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(lock_driver, unlock_driver, start_child);
}

static bool is_listed(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; at && (at = strstr(at, word)); at += length)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return true;
    return false;
}

bool standin_has(const char *option)
{
    return is_listed(getenv("FERRY_TEST_GPU"), option);
}

void standin_count_objects(int change)
{
    live_objects += change;
}

long standin_live_objects(void)
{
    return live_objects;
}

void standin_fail(const char *name, int nth)
{
    lock_driver();
    injected.name = name;
    injected.countdown = nth;
    injected.hit = NULL;
    unlock_driver();
}

const char *standin_failed(void)
{
    return injected.hit;
}

static struct counter *counter_of(const char *name)
{
    struct counter *counter = counters;
    while (counter->name[0] && strcmp(counter->name, name) != 0)
        counter++;
    assert(counter < counters + COUNT_OF(counters) - 1); // an empty one ends the search
    if (!counter->name[0])
        snprintf(counter->name, sizeof(counter->name), "%s", name);
    return counter;
}

long standin_calls(const char *name)
{
    lock_driver();
    long calls = name ? counter_of(name)->calls : 0;
    for (size_t i = 0; !name && i < COUNT_OF(counters); i++)
        calls += counters[i].calls;
    unlock_driver();
    return calls;
}

bool standin_should_fail(const char *name)
{
    lock_driver();
    counter_of(name)->calls++;
    bool counts = injected.countdown > 0 && (!injected.name || strcmp(injected.name, name) == 0);
    bool fails = counts && --injected.countdown == 0;
    if (fails)
        injected.hit = counter_of(name)->name;
    unlock_driver();
    return fails;
}

static bool thread_is(const char *kind)
{
    static _Thread_local char thread[17];
    if (!thread[0])
        prctl(PR_GET_NAME, thread);
    return strstr(thread, kind) != NULL;
}

void standin_forbid_proxies(const char *name)
{
    if (thread_is("proxy"))
        standin_violation("%s was called by a proxy thread", name);
}

struct call {
    bool fails; // with `error`
    bool runs;  // real_NAME is called
    unsigned error;
    bool locked;
};

static struct call begin(const char *name)
{
    static const char before_init[] = "cuInit,cuDriverGetVersion,cuGetErrorName";
    static const char without_context[] = "cuCtxCreate,cuCtxDestroy,cuCtxGetCurrent,"
                                          "cuCtxPushCurrent,cuThreadExchangeStreamCaptureMode";
    // These release resources. One that is made to fail still does its work, or the resource would
    // leak whatever the caller did.
    static const char releasing[] =
        "cuCtxPopCurrent,cuDevicePrimaryCtxRelease,cuStreamDestroy,cuStreamSynchronize,cuMemFree,"
        "cuMemHostUnregister,cuMemAddressFree,cuMemRelease,cuMemUnmap,cuIpcCloseMemHandle,"
        "cuModuleUnload,cuEventDestroy,cuCtxDestroy";
    // The back end's functions may wait for streams, so they run without the lock.
    static const char of_the_backend[] =
        "cuCtxSynchronize,cuStreamCreate,cuStreamDestroy,cuStreamSynchronize,cuMemcpyAsync,"
        "cuMemsetD8Async,cuModuleLoadData,cuModuleUnload,cuModuleGetFunction,cuModuleGetGlobal,"
        "cuLaunchKernel,cuEventCreate,cuEventDestroy,cuEventRecordWithFlags,cuEventQuery,"
        "cuEventSynchronize,cuStreamWaitEvent,cuStreamGetCaptureInfo,cuMemcpy2DAsync,"
        "cuStreamWriteValue32,cuStreamWriteValue64,cuStreamGetId";
    standin_forbid_proxies(name);
    if (strcmp(name, "cuMemFree") == 0)
        await_users_of_memory();
    lock_driver();
    if (!is_listed(before_init, name)) {
        if (!is_initialized())
            return (struct call){true, false, ERROR_NOT_INITIALIZED, true};
        if (!has_context() && strncmp(name, "cuDevice", 8) != 0 &&
            !is_listed(without_context, name))
            standin_violation("%s was called with no current context", name);
    }
    if (thread_is("ferry-copier") && is_in_primary_context())
        standin_violation("the copier called %s in a context that the program can hold locked",
                          name);
    bool fails = standin_should_fail(name);
    bool locked = !is_listed(of_the_backend, name);
    if (!locked)
        unlock_driver();
    return (struct call){fails, !fails || is_listed(releasing, name), ERROR_UNKNOWN, locked};
}

static unsigned end(struct call call, unsigned result)
{
    if (call.locked)
        unlock_driver();
    return call.fails ? call.error : result;
}

// Turns a list of types into named parameters, or into those names.
#define PICK(a, b, c, d, e, f, g, h, i, j, k, n, ...) n
#define COUNT(...) PICK(__VA_ARGS__, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define JOIN(a, b) JOIN_NOW(a, b)
#define JOIN_NOW(a, b) a##b
#define EACH(F, ...) JOIN(EACH_, COUNT(__VA_ARGS__))(F, __VA_ARGS__)
#define EACH_1(F, type) F(type, p1)
#define EACH_2(F, type, ...) F(type, p2), EACH_1(F, __VA_ARGS__)
#define EACH_3(F, type, ...) F(type, p3), EACH_2(F, __VA_ARGS__)
#define EACH_4(F, type, ...) F(type, p4), EACH_3(F, __VA_ARGS__)
#define EACH_5(F, type, ...) F(type, p5), EACH_4(F, __VA_ARGS__)
#define EACH_11(F, a, b, c, d, e, f, ...)                                                          \
    F(a, p11), F(b, p10), F(c, p9), F(d, p8), F(e, p7), F(f, p6), EACH_5(F, __VA_ARGS__)
#define AS_PARAMETER(type, name) type name
#define AS_ARGUMENT(type, name) name
#define PARAMETERS(...) (EACH(AS_PARAMETER, __VA_ARGS__))
#define ARGUMENTS(...) (EACH(AS_ARGUMENT, __VA_ARGS__))

#define CUDA_FUNCTION_OF_NOTHING(name, version)                                                    \
    static unsigned checked_##name(void)                                                           \
    {                                                                                              \
        struct call call = begin(#name);                                                           \
        return end(call, call.runs ? real_##name() : 0);                                           \
    }
#define CUDA_FUNCTION(name, version, types)                                                        \
    static unsigned checked_##name PARAMETERS types                                                \
    {                                                                                              \
        struct call call = begin(#name);                                                           \
        return end(call, call.runs ? real_##name ARGUMENTS types : 0);                             \
    }
#include "driver/cuda_functions.def"
#undef CUDA_FUNCTION

static const struct symbol {
    const char *name;
    int version;
    void *function;
} symbols[] = {
#define CUDA_FUNCTION(name, version, types) {#name, version, (void *)checked_##name},
#include "driver/cuda_functions.def"
#undef CUDA_FUNCTION
};

// As the driver does, it reports success for a symbol that it lacks.
STANDIN_API unsigned cuGetProcAddress(const char *name, void **function, int version,
                                      uint64_t flags)
{
    REQUIRE(flags == 0);
    *function = NULL;
    if (standin_has("old") && version > 11040)
        return CUDA_SUCCESS;
    if (standin_has("cuda-11.8") && version > 11080)
        return CUDA_SUCCESS;
    if (standin_has("no-stream-id") && strcmp(name, "cuStreamGetId") == 0)
        return CUDA_SUCCESS;
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (strcmp(symbols[i].name, name) == 0 && symbols[i].version == version)
            *function = symbols[i].function;
    return CUDA_SUCCESS;
}

unsigned real_cuGetErrorName(unsigned error, const char **name)
{
    static const struct {
        unsigned error;
        const char *name;
    } names[] = {
        {0, "CUDA_SUCCESS"},
        {1, "CUDA_ERROR_INVALID_VALUE"},
        {2, "CUDA_ERROR_OUT_OF_MEMORY"},
        {3, "CUDA_ERROR_NOT_INITIALIZED"},
        {100, "CUDA_ERROR_NO_DEVICE"},
        {101, "CUDA_ERROR_INVALID_DEVICE"},
        {201, "CUDA_ERROR_INVALID_CONTEXT"},
        {209, "CUDA_ERROR_NO_BINARY_FOR_GPU"},
        {301, "CUDA_ERROR_FILE_NOT_FOUND"},
        {400, "CUDA_ERROR_INVALID_HANDLE"},
        {401, "CUDA_ERROR_ILLEGAL_STATE"},
        {500, "CUDA_ERROR_NOT_FOUND"},
        {600, "CUDA_ERROR_NOT_READY"},
        {704, "CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED"},
        {705, "CUDA_ERROR_PEER_ACCESS_NOT_ENABLED"},
        {712, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED"},
        {713, "CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED"},
        {720, "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE"},
        {800, "CUDA_ERROR_NOT_PERMITTED"},
        {801, "CUDA_ERROR_NOT_SUPPORTED"},
        {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"},
        {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"},
        {906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT"},
        {999, "CUDA_ERROR_UNKNOWN"},
    };
    *name = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].error == error)
            *name = names[i].name;
    return *name ? CUDA_SUCCESS : ERROR_INVALID_VALUE;
}
