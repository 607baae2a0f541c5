/* The arguments of a collective, with its element type reduced to a width and a kind of number.
 * Kernels fill one in for their own calls, and host threads for calls on streams.
 * device/collective.cuh carries it out. Not part of the API. */
#ifndef FERRY_DEVICE_COLLECTIVE_H
#define FERRY_DEVICE_COLLECTIVE_H

#include <stddef.h>
#include <stdint.h>

enum ferry_collective_kind {
    FERRY_COLLECTIVE_BROADCAST,
    FERRY_COLLECTIVE_FCOLLECT,
    FERRY_COLLECTIVE_COLLECT,
    FERRY_COLLECTIVE_GATHER,
    FERRY_COLLECTIVE_SCATTER,
    FERRY_COLLECTIVE_ALLTOALL,
    FERRY_COLLECTIVE_ALLTOALL_UNEVEN,
    FERRY_COLLECTIVE_ALLTOALL_STRIDED,
    FERRY_COLLECTIVE_REDUCE,
    FERRY_COLLECTIVE_REDUCE_ROOT,
    FERRY_COLLECTIVE_REDUCE_SCATTER,
    FERRY_COLLECTIVE_INSCAN,
    FERRY_COLLECTIVE_EXSCAN
};

/* How a reduction reads an element of a given width. */
enum ferry_number {
    FERRY_NUMBER_SIGNED,   /* 1, 2, 4 or 8 bytes */
    FERRY_NUMBER_UNSIGNED, /* the same */
    FERRY_NUMBER_FLOAT,    /* IEEE, of 2, 4 or 8 bytes */
    FERRY_NUMBER_BFLOAT,   /* 2 bytes */
    FERRY_NUMBER_E4M3,     /* 1 byte. Only staged collectives have these two */
    FERRY_NUMBER_E5M2
};

enum ferry_reduction {
    FERRY_REDUCTION_AND,
    FERRY_REDUCTION_OR,
    FERRY_REDUCTION_XOR,
    FERRY_REDUCTION_MAX,
    FERRY_REDUCTION_MIN,
    FERRY_REDUCTION_SUM,
    FERRY_REDUCTION_PROD,
    FERRY_REDUCTION_AVG
};

/* The fields are the arguments of the host's routine. A kind ignores those that it does not
 * have. */
struct ferry_collective {
    uint32_t kind;    /* a ferry_collective_kind */
    uint32_t width;   /* of an element */
    const void *team; /* the handle */
    void *dest;
    const void *source;
    size_t count; /* nelems or nreduce */
    int32_t root;
    uint16_t number;    /* a ferry_number */
    uint16_t reduction; /* a ferry_reduction; scans only add */
    ptrdiff_t dest_stride;
    ptrdiff_t source_stride;
    /* Of the uneven all-to-all: in bytes, and where the kernel can read them. */
    const size_t *dest_offsets;
    const size_t *dest_sizes;
    const size_t *source_offsets;
    const size_t *source_sizes;
};

#endif
