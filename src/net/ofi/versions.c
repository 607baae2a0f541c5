// Gets the best of the library that is found at run time, whatever headers Ferry was built with.
//
// libfabric's structures only grow at their ends, and its constants keep their values. It allocates
// every fi_info itself, and dlsym finds the functions that give those their newest form. That
// leaves two structures which the caller allocates and which have grown: they get zeroed room here.
#include "net/ofi/ofi.h"

// Before raising this, read what the new version changes in the structures, and what the providers
// do differently when it is asked for.
#define NEWEST_VERSION FI_VERSION(2, 6)
#define ROOM_TO_GROW 256

#define OPTION_CUDA_API_PERMITTED 10    // since 1.18
#define FLAG_DMABUF (UINT64_C(1) << 40) // since 1.20

struct dmabuf_range {
    int descriptor;
    uint64_t offset;
    size_t length;
    void *base; // the address of offset 0
};

#if FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION) >= FI_VERSION(1, 20)
_Static_assert(OPTION_CUDA_API_PERMITTED == FI_OPT_CUDA_API_PERMITTED, "as in the headers");
_Static_assert(FLAG_DMABUF == FI_MR_DMABUF, "as in the headers");
_Static_assert(offsetof(struct dmabuf_range, base) == offsetof(struct fi_mr_dmabuf, base_addr),
               "as in the headers");
#endif

uint32_t ofi_newest_api(void)
{
    return (uint32_t)min_size(libfabric.version(), NEWEST_VERSION);
}

uint32_t ofi_older_api(uint32_t api)
{
    // Ferry uses nothing that came between these.
    static const uint32_t steps[] = {FI_VERSION(2, 0), FI_VERSION(1, 20), FI_VERSION(1, 18),
                                     OFI_OLDEST_API};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i] < api)
            return steps[i];
    return 0;
}

// Before 1.18 this fails, and nothing else keeps a provider from calling cudaMemcpy.
int ofi_forbid_cuda_calls(struct fid_ep *endpoint)
{
    bool permitted = false;
    return fi_setopt(&endpoint->fid, FI_OPT_ENDPOINT, OPTION_CUDA_API_PERMITTED, &permitted,
                     sizeof(permitted));
}

int ofi_regattr(struct fid_domain *domain, const struct fi_mr_attr *attributes,
                const struct net_memory *dmabuf, struct fid_mr **registration)
{
    struct {
        struct fi_mr_attr known;
        char newer[ROOM_TO_GROW];
    } padded = {.known = *attributes};
    if (!dmabuf)
        return fi_mr_regattr(domain, &padded.known, 0, registration);
    if (ofi_api() < FI_VERSION(1, 20))
        return -FI_ENOSYS;
    struct dmabuf_range range = {dmabuf->dmabuf, dmabuf->dmabuf_offset, dmabuf->length,
                                 (char *)dmabuf->base - dmabuf->dmabuf_offset};
    padded.known.mr_iov = (const void *)&range; // the two share a union
    return fi_mr_regattr(domain, &padded.known, FLAG_DMABUF, registration);
}

void *ofi_read_error(struct fid_cq *completions, struct net_reason *cause)
{
    struct {
        struct fi_cq_err_entry known;
        char newer[ROOM_TO_GROW];
    } padded = {0};
    const struct fi_cq_err_entry *entry = &padded.known;
    if (fi_cq_readerr(completions, &padded.known, 0) != 1) {
        net_refuse(cause, "an unknown error");
        return NULL;
    }
    // A fabric's own text names the cause, such as a peer that has never answered.
    char text[256] = "";
    const char *detail =
        ofi.traits->is_fabric && entry->prov_errno
            ? fi_cq_strerror(completions, entry->prov_errno, entry->err_data, text, sizeof(text))
            : NULL;
    net_refuse(cause, "%s%s%.250s", libfabric.strerror(entry->err), detail ? ": " : "",
               detail ? detail : "");
    return entry->op_context;
}
