// A completion queue.
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "internal.h"

static int close_queue(struct fid *fid)
{
    struct queue *queue = (struct queue *)fid;
    CHECK_EQUAL(fi_close(&queue->real->fid), 0);
    if (queue->silent_descriptor >= 0)
        close(queue->silent_descriptor);
    free(queue->reports);
    free(queue);
    return 0;
}

static int control_queue(struct fid *fid, int command, void *argument)
{
    struct queue *queue = (struct queue *)fid;
    CHECK_EQUAL(command, FI_GETWAIT);
    if (queue->silent_descriptor < 0)
        return fi_control(&queue->real->fid, command, argument);
    *(int *)argument = queue->silent_descriptor;
    return 0;
}

// efa only looks whether completions are waiting, and does not arm the device's queue.
int queue_try_wait(struct fid_fabric *real, struct queue *queue)
{
    if (!mock_fabric.cxi)
        return 0;
    const struct endpoint *endpoint = queue->endpoint;
    if (endpoint->postponed.head || endpoint->straying.head || endpoint->rung.head)
        return -FI_EAGAIN;
    return fi_trywait(real, (struct fid *[]){&queue->real->fid}, 1);
}

static ssize_t hold_reports(struct queue *queue, struct fi_cq_data_entry *entries, ssize_t found)
{
    ssize_t others = 0;
    for (ssize_t i = 0; i < found; i++) {
        if (entries[i].flags & FI_REMOTE_WRITE) {
            CHECK(queue->n_reports < queue->room_for_reports);
            queue->reports[queue->n_reports++] = entries[i];
        } else {
            entries[others++] = entries[i];
        }
    }
    return others ? others : -FI_EAGAIN;
}

static ssize_t read_queue(struct fid_cq *fid, void *buffer, size_t count)
{
    struct queue *queue = (struct queue *)fid;
    struct fi_cq_data_entry *entries = buffer;
    mock_fabric.polls[queue->domain->device]++;
    endpoint_progress(queue->endpoint);
    if (queue->endpoint->failed)
        return -FI_EAVAIL;
    if (!mock_fabric.holds_reports && queue->n_reports > 0) {
        *entries = queue->reports[--queue->n_reports];
        return 1;
    }
    ssize_t found = fi_cq_read(queue->real, entries, count);
    return found > 0 && mock_fabric.holds_reports ? hold_reports(queue, entries, found) : found;
}

static ssize_t read_error(struct fid_cq *fid, struct fi_cq_err_entry *entry, uint64_t flags)
{
    struct queue *queue = (struct queue *)fid;
    // From this version on, an address follows the older fields.
    if (queue->domain->api_version >= FI_VERSION(1, 20))
        memset((char *)entry + offsetof(struct fi_cq_err_entry, err_data_size) + sizeof(size_t),
               0xff, sizeof(fi_addr_t));
    if (!queue->endpoint->failed)
        return fi_cq_readerr(queue->real, entry, flags);
    entry->op_context = queue->endpoint->failed;
    entry->err = FI_EINVAL;
    entry->prov_errno = 1;
    queue->endpoint->failed = NULL;
    return 1;
}

static const char *explain(struct fid_cq *fid, int error, const void *data, char *text, size_t size)
{
    (void)fid, (void)data;
    snprintf(text, size, "device status %d", error);
    return text;
}

int open_queue(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **opened,
               void *context)
{
    static struct fi_ops base_ops = {sizeof(base_ops), .close = close_queue,
                                     .control = control_queue};
    static struct fi_ops_cq ops = {sizeof(ops), .read = read_queue, .readerr = read_error,
                                   .strerror = explain};
    struct domain *domain = (struct domain *)fid;
    bool silent = !mock_fabric.cxi && attr->wait_obj == FI_WAIT_FD;
    if (silent && (domain->shm || mock_fabric.version < FI_VERSION(2, 5)))
        return -FI_ENOSYS;
    size_t own = mock_fabric.send_queue + RECEIVE_QUEUE;
    size_t depth = attr->size > own ? attr->size : own;
    if (!mock_fabric.cxi && depth > mock_fabric.max_queue)
        return -FI_EINVAL;
    mock_fabric.queue_size = attr->size;
    struct queue *queue = allocate(sizeof(*queue));
    *queue = (struct queue){.fid = {.fid = {FI_CLASS_CQ, .ops = &base_ops}, .ops = &ops},
                            .domain = domain,
                            .silent_descriptor = silent ? eventfd(0, EFD_CLOEXEC) : -1,
                            .reports = allocate(depth * sizeof(*queue->reports)),
                            .room_for_reports = depth - own};
    *opened = &queue->fid;
    return fi_cq_open(domain->real, attr, &queue->real, context);
}
