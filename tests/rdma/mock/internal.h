// What the NICs and their queues share.
#pragma once

#include "mock.h"
#include "support/check.h"

// The header hides these behind macros.
#undef ibv_query_port
#undef ibv_get_device_list

#define MOCK_SRQ_LIMIT 4096
#define MOCK_READS 8 // in flight on a queue pair

int nic_of(const struct ibv_context *context);
bool has_srq(void);
uint16_t lid_of(int nic);
// The NIC whose GID the route has, or -1 if it has none.
int nic_named_by(const struct ibv_ah_attr *route);
// The NIC that accepts packets sent along this route, or -1.
int nic_at_end_of(const struct ibv_ah_attr *route, int from);
// The member that mlx5 binds a new queue pair to: each of a context's takes the next.
int next_bond_member(struct ibv_context *context);
bool region_is_relaxed(uint32_t key);
// Whether a registration with this key and access, on this NIC, holds the range.
bool region_allows(const struct ibv_pd *domain, uint32_t key, uint64_t address, size_t length,
                   int access);
// A NIC writes to memory through its bus. Any other work that reaches the NIC drains that first.
void bus_write(int nic, void *place, const void *bytes, size_t length, bool relaxed);
void bus_drain(int nic);
void queues_fill_functions(struct ibv_context_ops *functions);

#define IS_REFUSED (mock_verbs.refuses && mock_verbs.refuses(__func__, __builtin_return_address(0)))
