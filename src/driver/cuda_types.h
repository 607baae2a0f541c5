// The CUDA driver's types, so that Ferry builds without cuda.h. They have names of their own, so
// that tests/gpu/abi can compare them with that header's.
#pragma once

#include <stddef.h>
#include <stdint.h>

// These are opaque, so the tags are the driver's.
struct CUctx_st;
struct CUstream_st;
struct CUevent_st;
struct CUmod_st;
struct CUfunc_st;

// CU_STREAM_PER_THREAD, as a number.
#define CUDA_PER_THREAD_STREAM 2

typedef unsigned long long cuda_pointer;
typedef unsigned long long cuda_memory_handle;

// cuGetProcAddress. The symbol with no suffix keeps the parameters that CUDA 11.3 gave it.
typedef unsigned cuda_symbol_finder(const char *name, void **function, int version, uint64_t flags);

struct cuda_uuid {
    char bytes[16];
};

struct cuda_ipc_handle {
    char reserved[64];
};

struct cuda_fabric_handle {
    unsigned char data[64];
};

struct cuda_location {
    unsigned type;
    int id;
};

struct cuda_allocation_properties {
    unsigned type;
    unsigned requestedHandleTypes;
    struct cuda_location location;
    void *win32HandleMetaData;
    struct {
        unsigned char compressionType;
        unsigned char gpuDirectRDMACapable;
        unsigned short usage;
        unsigned char reserved[4];
    } allocFlags;
};

struct cuda_access {
    struct cuda_location location;
    unsigned flags;
};

// CUDA_MEMCPY2D.
struct cuda_copy_2d {
    size_t srcXInBytes, srcY;
    unsigned srcMemoryType;
    const void *srcHost;
    cuda_pointer srcDevice;
    void *srcArray;
    size_t srcPitch;
    size_t dstXInBytes, dstY;
    unsigned dstMemoryType;
    void *dstHost;
    cuda_pointer dstDevice;
    void *dstArray;
    size_t dstPitch;
    size_t WidthInBytes, Height;
};
