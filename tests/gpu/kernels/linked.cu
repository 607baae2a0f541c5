#include "part.cuh"

DEFINE_PART(linked_part)
