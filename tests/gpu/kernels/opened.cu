#include "part.cuh"

DEFINE_PART(opened_part)
