#include "net/verbs/library.h"

#include "base/library.h"

struct verbs_library ibv;

bool verbs_load(struct net_reason *why_not)
{
#define SYMBOL(function) {.name = "ibv_" #function, .pointer = &ibv.function},
    static const struct library_symbol symbols[] = {
        {.name = "_ibv_query_gid_ex", .pointer = &ibv.query_gid_ex},
        {.name = "ibv_reg_dmabuf_mr", .pointer = &ibv.reg_dmabuf_mr, .optional = true},
        VERBS_FUNCTIONS(SYMBOL)};
    static const struct library library = {.file = "libibverbs.so.1",
                                           .package =
                                               "rdma-core (libibverbs1 and ibverbs-providers)",
                                           .symbols = symbols,
                                           .count = COUNT_OF(symbols)};
    return library_load(&library, why_not->text, sizeof(why_not->text));
}

int verbs_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes)
{
    // The symbol fills the fields up to `flags`, which are all that Ferry reads.
    *attributes = (struct ibv_port_attr){0};
    return ibv.query_port(context, port, (struct _compat_ibv_port_attr *)attributes);
}
