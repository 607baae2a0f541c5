// Which NICs a PE takes: the nearest to its GPU, shared out among the PEs of its machine. The verbs
// and libfabric transports call this as they start and stop, on the thread that starts or ends the
// library.
#pragma once

#define LOCALITY_MAX_NICS 64

struct locality_nic {
    char name[72];
    char pci[16]; // "" for one that is not on PCI
};

// A PE's rank among those that share the NICs.
struct locality_share {
    int rank;
    int pes;
    int wanted; // how many NICs, or 0 for a fair share of the nearest
    int gpus;   // on the machine, or 0 if that is unknown
};

// Writes the indexes of the NICs to take, at most RDMA_MAX_RAILS, and returns how many. `distances`
// has one entry for each of `count` NICs; lower is nearer.
int locality_pick(const int *distances, int count, struct locality_share share, int *picked);

// The same, for this PE and these NICs. The choice is remembered until locality_forget, so that
// net_set_gpu can tell the user of a nearer NIC.
int locality_choose(const struct locality_nic *nics, int count, int wanted, int *picked);
void locality_forget(void);

// Fills in the PCI address of a device, given its folder in sysfs.
void locality_find_pci(struct locality_nic *nic, const char *folder);

// Which of the machine's GPUs the PE will probably use, given CUDA_VISIBLE_DEVICES or NULL.
long locality_likely_gpu(const char *visible, struct locality_share share);
