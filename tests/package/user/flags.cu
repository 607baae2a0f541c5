// Builds only if the target's definitions and include folders reach the compiler.
#if __has_include(<ring.cu>)
static_assert(sizeof(FROM_TARGET) == sizeof("two words"), "a definition keeps its spaces");
#include <ring.cu> // NOLINT(bugprone-suspicious-include): it has main
#endif
