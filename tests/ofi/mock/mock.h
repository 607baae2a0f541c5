// A libfabric whose provider behaves as efa or cxi do in their source (libfabric 2.6), and moves
// the data through the tcp provider of the real library. It ends the process at a call that breaks
// the provider's rules. FERRY_TEST_LIBFABRIC may name another real library.
//
// FERRY_TEST_FABRIC lists, with commas, the provider and what to change about it:
//   devices=N         how many there are; "4:3:1" gives each PE a number of its own
//   per-gpu=N         how many share a PCI bus range: see mock_bus
//   version=M.N       what the library claims to be, instead of 2.6
//   provider-api=M.N  the newest API that its provider claims, where that lags behind the library
//   send-queue=N      the size of a device's send queue
//   max-queue=N       the deepest completion queue that an efa device allows
//   needs-cuda        it reaches GPU memory only by calling CUDA; with "=P" only on PE P
//   no-peermem        GPU memory registers only as a dma-buf
//   blocked           transfers of GPU memory fail on the last device; with "=P" only on PE P
//   no-rdma           efa can send from GPU memory, but not receive into it, as with
//                     FI_EFA_USE_DEVICE_RDMA=0
//   any-endpoint      cxi does not tie memory to an endpoint
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOCK_MAX_DEVICES 32

// Tests find this with dlsym as "mock_fabric". Linking the mock would let its functions take the
// place of the real library's own.
struct mock_fabric {
    bool cxi; // otherwise efa
    int devices, per_gpu;
    uint32_t version, provider_api;
    size_t send_queue, max_queue;
    bool needs_cuda, no_peermem, blocked, no_rdma, any_endpoint;
    bool loses_gpu_writes; // they complete, as a write on PCIe has no reply

    // While set, reports of peers' writes stay in their queues, as at a target that is not polling.
    _Atomic bool holds_reports;
    // While set, no operation leaves its device, as if the peers had stopped.
    _Atomic bool stalls;
    // The operation after the next with FI_MORE is refused.
    _Atomic bool refuses_promised;

    _Atomic uint32_t api_version; // that was asked for
    _Atomic size_t queue_size;    // likewise, of the last completion queue
    _Atomic long shm_domains;     // efa's that have the shared-memory path on
    _Atomic long cuda_calls;      // that transfers have made
    _Atomic long dmabufs;         // registered
    _Atomic long optimized_regions;
    _Atomic long saved_doorbells;
    _Atomic long unrung; // operations that wait for a doorbell
    _Atomic long reported_writes, word_writes;
    _Atomic long bytes_sent[MOCK_MAX_DEVICES]; // by writes and reads
    _Atomic long polls[MOCK_MAX_DEVICES];
};

// The PCI bus of a device. Each GPU has a range of 16 buses, and is on the second of them.
static inline unsigned mock_bus(int device, int per_gpu)
{
    return (unsigned)(0x10 * (device / per_gpu + 1) + 2 + device % per_gpu);
}
