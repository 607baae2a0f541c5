// Compiles only if Ferry's declarations of NVML are those of its header.
#if __has_include(<nvml.h>) // the linter comes here without it too
#include <nvml.h>

#define NVML_CONSTANT(name, value) _Static_assert((name) == (value), #name);
#include "driver/nvml_constants.def"

#define NVML_FUNCTION(result, name, parameters)                                                    \
    _Static_assert(__builtin_types_compatible_p(result(*) parameters, __typeof__(&(name))), #name);
#include "driver/nvml_functions.def"
#endif
