// Compiles only if Ferry's declarations of the CUDA driver are the toolkit's.
#include <cuda.h>
#include <cudaTypedefs.h>

#include "driver/cuda_types.h"

#define CUDA_CONSTANT(name, value) _Static_assert((name) == (value), #name);
#include "driver/cuda_constants.def"

#define SAME_SIZE(ours, theirs)                                                                    \
    _Static_assert(sizeof(struct ours) == sizeof(theirs) &&                                        \
                       _Alignof(struct ours) == _Alignof(theirs),                                  \
                   #theirs)
#define SAME_FIELD(ours, theirs, field)                                                            \
    _Static_assert(offsetof(struct ours, field) == offsetof(theirs, field) &&                      \
                       sizeof(((struct ours *)0)->field) == sizeof(((theirs *)0)->field),          \
                   #theirs "." #field)

SAME_SIZE(cuda_uuid, CUuuid);
SAME_SIZE(cuda_ipc_handle, CUipcMemHandle);
#if CUDA_VERSION >= 12030
SAME_SIZE(cuda_fabric_handle, CUmemFabricHandle);
#endif
SAME_SIZE(cuda_location, CUmemLocation);
SAME_SIZE(cuda_access, CUmemAccessDesc);
SAME_FIELD(cuda_access, CUmemAccessDesc, location.type);
SAME_FIELD(cuda_access, CUmemAccessDesc, location.id);
SAME_FIELD(cuda_access, CUmemAccessDesc, flags);
SAME_SIZE(cuda_allocation_properties, CUmemAllocationProp);
SAME_FIELD(cuda_allocation_properties, CUmemAllocationProp, type);
SAME_FIELD(cuda_allocation_properties, CUmemAllocationProp, requestedHandleTypes);
SAME_FIELD(cuda_allocation_properties, CUmemAllocationProp, location);
SAME_FIELD(cuda_allocation_properties, CUmemAllocationProp, allocFlags.gpuDirectRDMACapable);
SAME_SIZE(cuda_copy_2d, CUDA_MEMCPY2D);
SAME_FIELD(cuda_copy_2d, CUDA_MEMCPY2D, srcMemoryType);
SAME_FIELD(cuda_copy_2d, CUDA_MEMCPY2D, srcHost);
SAME_FIELD(cuda_copy_2d, CUDA_MEMCPY2D, srcPitch);
SAME_FIELD(cuda_copy_2d, CUDA_MEMCPY2D, dstMemoryType);
SAME_FIELD(cuda_copy_2d, CUDA_MEMCPY2D, dstDevice);
SAME_FIELD(cuda_copy_2d, CUDA_MEMCPY2D, dstPitch);
SAME_FIELD(cuda_copy_2d, CUDA_MEMCPY2D, WidthInBytes);
SAME_FIELD(cuda_copy_2d, CUDA_MEMCPY2D, Height);

// With their layouts proved equal, the toolkit's structures can stand in for ours.
#define cuda_uuid CUuuid_st
#define cuda_ipc_handle CUipcMemHandle_st
#define cuda_copy_2d CUDA_MEMCPY2D_st
#define cuda_location CUmemLocation_st
#define cuda_access CUmemAccessDesc_st
#define cuda_allocation_properties CUmemAllocationProp_st

#define CUDA_FUNCTION(name, version, parameters)                                                   \
    _Static_assert(__builtin_types_compatible_p(unsigned(*) parameters, PFN_##name##_v##version),  \
                   #name);
#include "driver/cuda_functions.def"

// This one is found by its plain symbol.
_Static_assert(__builtin_types_compatible_p(cuda_symbol_finder *, PFN_cuGetProcAddress_v11030),
               "cuGetProcAddress");
