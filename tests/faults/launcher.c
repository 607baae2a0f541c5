// Checks how PE 0 handles failures of PMIx, with mocks in place of its functions.
#include <ifaddrs.h>
#include <pmix.h>
#include <stdatomic.h>
#include <string.h>

#include "base/log.h"
#include "boot/launcher.h"
#include "faults/harness.h"

// The event with which libpmix says that its server has gone, before version 4 and since.
enum {
    LOST_IN_PMIX_3 = -101,
    LOST_IN_PMIX_4 = -61
};

static struct {
    pmix_status_t init, fence;
    const char *lacks; // a function
    uint32_t n_pes;
    size_t key_bytes; // of PE 1's machine, which is another
    pmix_status_t loss;
    pmix_notification_fn_t on_loss;
    bool has_no_network;
    bool fence_hangs;
    bool finalized;
    _Atomic bool clock_leaps;
} launcher = {.n_pes = 2, .key_bytes = sizeof(struct key), .loss = LOST_IN_PMIX_4};

static pmix_status_t mock_Init(pmix_proc_t *self, pmix_info_t *info, size_t count)
{
    (void)info, (void)count;
    self->rank = 0;
    return launcher.init;
}

static pmix_status_t mock_Get(const pmix_proc_t *owner, const char *key, const pmix_info_t *info,
                              size_t count, pmix_value_t **value)
{
    (void)owner, (void)info, (void)count;
    *value = must_allocate(1, sizeof(**value));
    if (strcmp(key, PMIX_JOB_SIZE) == 0)
        **value = (pmix_value_t){.type = PMIX_UINT32, .data.uint32 = launcher.n_pes};
    else
        **value =
            (pmix_value_t){.type = PMIX_BYTE_OBJECT,
                           .data.bo = {must_allocate(1, launcher.key_bytes), launcher.key_bytes}};
    return PMIX_SUCCESS;
}

static pmix_status_t mock_Fence_nb(const pmix_proc_t *members, size_t n_members,
                                   const pmix_info_t *info, size_t count, pmix_op_cbfunc_t done,
                                   void *argument)
{
    (void)members, (void)n_members, (void)info, (void)count;
    if (launcher.fence_hangs)
        launcher.clock_leaps = true;
    else
        done(launcher.fence, argument);
    return PMIX_SUCCESS;
}

static pmix_status_t mock_Abort(int status, const char *message, pmix_proc_t *members, size_t count)
{
    (void)members, (void)count;
    log_notice("PMIx_Abort", "%s with status %d", message, status);
    return PMIX_SUCCESS;
}

static pmix_status_t mock_Commit(void)
{
    return PMIX_SUCCESS;
}

static int mock_Initialized(void)
{
    return !launcher.finalized;
}

static pmix_status_t mock_Finalize(void)
{
    launcher.finalized = true;
    log_notice("PMIx_Finalize", "called");
    return PMIX_SUCCESS;
}

static pmix_status_t mock_Register_event_handler(pmix_status_t *codes, size_t n_codes,
                                                 pmix_info_t *info, size_t count,
                                                 pmix_notification_fn_t handler)
{
    (void)info, (void)count;
    CHECK_EQUAL(n_codes, 1);
    if (codes[0] == launcher.loss)
        launcher.on_loss = handler;
    return PMIX_SUCCESS;
}

void *__real_dlsym(void *library, const char *name);

void *__wrap_dlsym(void *library, const char *name)
{
#define MOCK(function)                                                                             \
    {                                                                                              \
        "PMIx_" #function, (void *)mock_##function                                                 \
    }
    const struct {
        const char *name;
        void *function;
    } mocks[] = {MOCK(Init),
                 MOCK(Get),
                 MOCK(Fence_nb),
                 MOCK(Abort),
                 MOCK(Commit),
                 MOCK(Initialized),
                 MOCK(Finalize),
                 MOCK(Register_event_handler),
                 {"PMIx_Put", (void *)mock_Commit}};
    if (launcher.lacks && strcmp(name, launcher.lacks) == 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(mocks); i++)
        if (strcmp(name, mocks[i].name) == 0)
            return mocks[i].function;
    return __real_dlsym(library, name);
}

int __real_getifaddrs(struct ifaddrs **list);

int __wrap_getifaddrs(struct ifaddrs **list)
{
    *list = NULL;
    return launcher.has_no_network ? 0 : __real_getifaddrs(list);
}

uint64_t __real_awake_next_sleep(uint64_t deadline);

// Start-up waits for at least 10 s, which one leap outlasts.
uint64_t __wrap_awake_next_sleep(uint64_t deadline)
{
    return atomic_exchange(&launcher.clock_leaps, false) ? 0 : __real_awake_next_sleep(deadline);
}

#define UNDER_PMIX(name, environment, message, ...)                                                \
    JOB_CASE(name, 1, "FERRY_UNIQUE_ID= PMIX_NAMESPACE=test " environment, 1, message)             \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        shmem_init();                                                                              \
    }

UNDER_PMIX(no_server, "",
           "cannot reach the launcher's PMIx server: *; a container *network and user ID*; to run "
           "as one PE, unset",
           launcher.init = PMIX_ERR_UNREACH)
UNDER_PMIX(old_library, "",
           "cannot start under this launcher: libpmix.so.2 is too old to have PMIx_Fence_nb; "
           "install *, use ferryrun",
           launcher.lacks = "PMIx_Fence_nb")
UNDER_PMIX(too_many_pes, "", "the job has 16777217 PEs, and the most is 16777216",
           launcher.n_pes = (1 << 24) + 1)
UNDER_PMIX(failed_fence, "",
           "PMIx_Fence failed: *; another PE may have ended*PMIx_Abort: * status 1",
           launcher.fence = PMIX_ERROR)
// libpmix fails what is under way at once, and reports the loss a second later.
UNDER_PMIX(launcher_dies_in_fence, "", "PMIx_Fence failed: *; the launcher has died",
           launcher.fence = PMIX_ERR_UNREACH)
UNDER_PMIX(slurm_ends_fence, "", "PMIx_Fence failed: *; *raise SLURM_PMIX_TIMEOUT",
           launcher.fence = PMIX_ERR_TIMEOUT)
UNDER_PMIX(endless_fence, SHORT_TIMEOUT,
           "waited 10.0 s for the launcher's other processes to make this call; FERRY_TIMEOUT ends",
           launcher.fence_hangs = true)
UNDER_PMIX(key_of_another_version, "", "PE 1 runs another version of Ferry", launcher.key_bytes++)
UNDER_PMIX(no_interface, "FERRY_TCP_INTERFACE=lo", "FERRY_TCP_INTERFACE=lo matches no interface",
           (void)0)
UNDER_PMIX(no_network, "", "the job spans several machines, but no interface here is up",
           launcher.has_no_network = true)

static void note_handled(pmix_status_t status, pmix_info_t *results, size_t count,
                         pmix_op_cbfunc_t release, void *released, void *handled)
{
    (void)results, (void)count, (void)release, (void)released;
    *(bool *)handled = status == PMIX_SUCCESS;
}

static void lose_launcher(pmix_status_t code)
{
    launcher.loss = code;
    launcher.n_pes = 1;
    shmem_init();
    CHECK(launcher.on_loss);
    launcher.on_loss(0, code, NULL, NULL, 0, NULL, 0, NULL, NULL);
}

UNDER_PMIX(loss_in_pmix_3, "", "the launcher has died", lose_launcher(LOST_IN_PMIX_3))
UNDER_PMIX(loss_in_pmix_4, "", "the launcher has died", lose_launcher(LOST_IN_PMIX_4))

// Without that call Slurm kills the step, and so any wrapper that still has work to do.
JOB_CASE(global_exit_finalizes, 1, "FERRY_UNIQUE_ID= PMIX_NAMESPACE=test", 7, "PMIx_Finalize")
{
    launcher.n_pes = 1;
    shmem_init();
    shmem_global_exit(7);
}

JOB_CASE(launcher_leaves_after_the_pe, 1, "PMIX_NAMESPACE=test", 0, "")
{
    int pe, n_pes;
    bool handled = false;
    launcher_connect("start", &pe, &n_pes);
    launcher_disconnect();
    launcher.on_loss(0, launcher.loss, NULL, NULL, 0, NULL, 0, note_handled, &handled);
    CHECK(handled);
}
