// Checks each failure of a libfabric call, on a PE that reaches itself through the TCP provider.
// Its objects carry tables of functions, so each gets a copy of its table with some entries
// replaced.
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "base/settings.h"
#include "faults/faults.h"
#include "faults/store.h"
#include "net/ofi/ofi.h"
#include "support/check.h"

// Defines refusing_NAME, which passes on to real_NAME and then does `then`.
#define REFUSING(type, name, parameters, arguments, then)                                          \
    static type(*real_##name) parameters;                                                          \
    static type refusing_##name parameters                                                         \
    {                                                                                              \
        if (INJECT_FAULT("fi_" #name, ENOMEM))                                                     \
            return -FI_ENOMEM;                                                                     \
        type result = real_##name arguments;                                                       \
        if (result == 0)                                                                           \
            then;                                                                                  \
        return result;                                                                             \
    }

// The process has one object of each kind.
#define COPY_TABLE(table)                                                                          \
    do {                                                                                           \
        static __typeof__(*(table)) copy;                                                          \
        copy = *(table);                                                                           \
        (table) = &copy;                                                                           \
    } while (0)

#define REPLACE(entry, name) (real_##name = (entry), (entry) = refusing_##name)

// clang-format off
REFUSING(ssize_t, recv, (struct fid_ep *a, void *b, size_t c, void *d, fi_addr_t e, void *f), (a, b, c, d, e, f), (void)0)
REFUSING(ssize_t, sendmsg, (struct fid_ep *a, const struct fi_msg *b, uint64_t c), (a, b, c), (void)0)
REFUSING(int, getname, (fid_t a, void *b, size_t *c), (a, b, c), (void)0)
REFUSING(int, av_insert, (struct fid_av *a, const void *b, size_t c, fi_addr_t *d, uint64_t e, void *f), (a, b, c, d, e, f), (void)0)
REFUSING(int, mr_regattr, (struct fid *a, const struct fi_mr_attr *b, uint64_t c, struct fid_mr **d), (a, b, c, d), (void)0)
// clang-format on

static void *failed_operation;
static bool must_report_failure;
static void *_Atomic failed_receive; // until it is posted again

// May keep a receive from the provider, to report it as failed.
static ssize_t failing_recv(struct fid_ep *endpoint, void *buffer, size_t length, void *descriptor,
                            fi_addr_t source, void *context)
{
    if (fault_inject("a receive", &failed_receive, (const int[]){ECONNRESET, 0})) {
        failed_operation = context;
        failed_receive = context;
        must_report_failure = true;
        return 0;
    }
    if (context == failed_receive)
        failed_receive = NULL;
    return refusing_recv(endpoint, buffer, length, descriptor, source, context);
}

static void tap_endpoint(struct fid_ep *endpoint)
{
    COPY_TABLE(endpoint->msg);
    COPY_TABLE(endpoint->cm);
    real_recv = endpoint->msg->recv;
    endpoint->msg->recv = failing_recv;
    REPLACE(endpoint->msg->sendmsg, sendmsg);
    REPLACE(endpoint->cm->getname, getname);
}

static void tap_addresses(struct fid_av *addresses)
{
    COPY_TABLE(addresses->ops);
    REPLACE(addresses->ops->insert, av_insert);
}

static ssize_t (*real_cq_read)(struct fid_cq *queue, void *entries, size_t count);

// Fails itself, or else reports a failure: of a receive, of a peer's operation, or of a send.
static ssize_t refusing_cq_read(struct fid_cq *queue, void *entries, size_t count)
{
    if (count == 0) // the provider's own look
        return real_cq_read(queue, entries, 0);
    if (INJECT_FAULT("fi_cq_read", ENOMEM))
        return -FI_ENOMEM;
    if (must_report_failure ||
        fault_inject("a peer's write", &must_report_failure, (const int[]){EACCES, 0}))
        return -FI_EAVAIL;
    const struct fi_cq_data_entry *entry = entries;
    ssize_t found = real_cq_read(queue, entries, 1);
    if (found != 1 || !(entry->flags & FI_SEND) ||
        !fault_inject("a send", &failed_operation, (const int[]){ECONNRESET, 0}))
        return found;
    failed_operation = entry->op_context;
    return -FI_EAVAIL;
}

static ssize_t read_error(struct fid_cq *queue, struct fi_cq_err_entry *entry, uint64_t flags)
{
    (void)queue, (void)flags;
    must_report_failure = false;
    *entry = (struct fi_cq_err_entry){.op_context = failed_operation, .err = FI_ECONNRESET};
    return 1;
}

// clang-format off
REFUSING(int, control, (struct fid *a, int b, void *c), (a, b, c), (void)0)
// clang-format on

static void tap_queue(struct fid_cq *queue)
{
    COPY_TABLE(queue->fid.ops);
    REPLACE(queue->fid.ops->control, control);
    COPY_TABLE(queue->ops);
    REPLACE(queue->ops->read, cq_read);
    queue->ops->readerr = read_error;
}

// clang-format off
REFUSING(int, endpoint, (struct fid_domain *a, struct fi_info *b, struct fid_ep **c, void *d), (a, b, c, d), tap_endpoint(*c))
REFUSING(int, av_open, (struct fid_domain *a, struct fi_av_attr *b, struct fid_av **c, void *d), (a, b, c, d), tap_addresses(*c))
REFUSING(int, cq_open, (struct fid_domain *a, struct fi_cq_attr *b, struct fid_cq **c, void *d), (a, b, c, d), tap_queue(*c))
// clang-format on

static void tap_domain(struct fid_domain *domain)
{
    COPY_TABLE(domain->ops);
    COPY_TABLE(domain->mr);
    REPLACE(domain->ops->endpoint, endpoint);
    REPLACE(domain->ops->av_open, av_open);
    REPLACE(domain->ops->cq_open, cq_open);
    REPLACE(domain->mr->regattr, mr_regattr);
}

// clang-format off
REFUSING(int, domain, (struct fid_fabric *a, struct fi_info *b, struct fid_domain **c, void *d), (a, b, c, d), tap_domain(*c))
// clang-format on

static void tap_fabric(struct fid_fabric *fabric)
{
    COPY_TABLE(fabric->ops);
    REPLACE(fabric->ops->domain, domain);
}

// clang-format off
REFUSING(int, fabric, (struct fi_fabric_attr *a, struct fid_fabric **b, void *c), (a, b, c), tap_fabric(*b))
// clang-format on

static uint32_t old_version(void)
{
    return FI_VERSION(1, 8);
}

void *__real_dlsym(void *library, const char *name);

void *__wrap_dlsym(void *library, const char *name)
{
    void *function = __real_dlsym(library, name);
    if (strcmp(name, "fi_version") == 0 && INJECT_FAULT("fi_version", ENOSYS))
        return (void *)old_version;
    if (strcmp(name, "fi_fabric") != 0)
        return function;
    real_fabric = (__typeof__(real_fabric))function;
    return fault_inject("dlsym", &real_fabric, (const int[]){ENOENT, 0}) ? NULL
                                                                         : (void *)refusing_fabric;
}

uint32_t __real_ofi_choose(bool for_gpu, struct ofi_rail *rails, struct net_reason *why_not);

// A provider like Slingshot's, in a job with two proxies.
uint32_t __wrap_ofi_choose(bool for_gpu, struct ofi_rail *rails, struct net_reason *why_not)
{
    uint32_t count = __real_ofi_choose(for_gpu, rails, why_not);
    if (count > 0 && INJECT_FAULT("ofi_choose", ENOSYS)) {
        rails->info->domain_attr->mr_mode |= FI_MR_ENDPOINT;
        settings.proxies = 2;
    }
    return count;
}

// Finding the providers takes longer than a job does, so the PEs inherit them.
__attribute__((constructor)) static void load_libfabric(void)
{
    void *library = dlopen("libfabric.so.1", RTLD_NOW);
    CHECK(library);
    struct fi_param *parameters;
    int count;
    CHECK_EQUAL(
        ((__typeof__(fi_getparams) *)__real_dlsym(library, "fi_getparams"))(&parameters, &count),
        0);
    ((__typeof__(fi_freeparams) *)__real_dlsym(library, "fi_freeparams"))(parameters);
}

static void exchange(void)
{
    exchange_and_finish();
    CHECK(!failed_receive);
}

static void start_again(void)
{
    fail_and_start_again(1);
}

#define ON_FABRIC "FERRY_TRANSPORT=ofi FERRY_DIRECT=0 SHMEM_SYMMETRIC_SIZE=1M"

const struct scenario scenarios[] = {{{ON_FABRIC, 1, exchange}, 0}, {{0}, 0}};
const struct scenario restarts[] = {{{ON_FABRIC, STORE_PROCESSES, start_again}, 0}, {{0}, 0}};

#define CANNOT_START "shmem_init: the ofi transport cannot start: "

const struct outcome outcomes[] = {
    {"dlsym", 1, CANNOT_START "libfabric.so.1 is too old to have fi_fabric; install a newer"},
    {"fi_version", 1, CANNOT_START "libfabric is older than 1.9"},
    {"fi_fabric", 1, CANNOT_START "cannot open lo *: Cannot allocate memory; FI_LOG_LEVEL"},
    {"fi_domain", 1, CANNOT_START "cannot open lo *: Cannot allocate memory; FI_LOG_LEVEL"},
    {"ofi_choose", 1, CANNOT_START "lo * ties memory to one endpoint; use FERRY_PROXIES=1"},
    {"fi_av_open", 1, "cannot open an endpoint on lo *: Cannot allocate memory"},
    {"fi_endpoint", 1, "cannot open an endpoint on lo *: Cannot allocate memory"},
    {"fi_mr_regattr", 1, "lo * cannot register * bytes of host memory: Cannot allocate memory"},
    {"fi_mr_regattr", 0, "the host heap has no room for 8 bytes: lo * cannot register"},
    {"fi_recv", 1, "lo * cannot post a receive: Cannot allocate memory"},
    {"fi_getname", 1, "lo * does not tell its address: Cannot allocate memory"},
    {"fi_av_insert", 1, "lo * cannot reach PE 0: its address is refused; check that"},
    {"fi_sendmsg", 1, "lo * cannot reach PE 0: Cannot allocate memory; check that"},
    {"fi_cq_read", 1, "lo * cannot read completions: Cannot allocate memory"},
    {"a send", 1, "lo * cannot reach PE 0: Connection reset by peer; check that"},
    {0}};
