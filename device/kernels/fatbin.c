// steps.cu as nvcc built it, or nothing in a build without nvcc.
#ifdef FERRY_FATBIN
__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        ".globl steps_image\n"
        ".hidden steps_image\n"
        "steps_image: .incbin \"" FERRY_FATBIN "\"\n"
        ".popsection");
extern const char steps_image[] __attribute__((visibility("hidden")));
const void *const steps_fatbin = steps_image;
#else
const void *const steps_fatbin = 0;
#endif
