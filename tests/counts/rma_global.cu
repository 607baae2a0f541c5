// The counts of rma.cu with the state in global memory, where -rdc and the stream calls have it.
#define FERRY_STATE_IS_GLOBAL
#define STATE_LOADS 2
#include "rma.cu"
