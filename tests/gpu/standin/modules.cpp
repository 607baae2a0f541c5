// Modules. The library's own PTX goes to the interpreter, and its fatbin to fatbin.c.
#include <cstring>

#include "parts.h"
#include "ptx/interpreter.h"
#include "ptx/machine.h"

struct CUfunc_st {
    std::shared_ptr<const ferry_ptx::Kernel> ptx; // null for the fatbin's kernel
};

struct CUmod_st {
    std::unique_ptr<ferry_ptx::Program> program; // null for the fatbin
    CUfunc_st kernel;
    void *state = nullptr; // stands for the fatbin's copy, which the executor's build does not read
};

// Other GPUs work on the same words, which the interpreter cannot know.
static bool atomics_have_system_scope(const std::string &text)
{
    for (size_t at = text.find(" atom."); at != std::string::npos; at = text.find(" atom.", at + 1))
        if (text.find(".sys.", at) > text.find(' ', at + 1))
            return false;
    return true;
}

unsigned real_cuModuleLoadData(CUmod_st **module, const void *image)
{
    *module = new CUmod_st;
    standin_count_objects(1);
    if (fatbin_load(image))
        return CUDA_SUCCESS;
    std::string text = static_cast<const char *>(image);
    REQUIRE(atomics_have_system_scope(text));
    (*module)->program = std::make_unique<ferry_ptx::Program>(std::vector{text}, current_gpu());
    return CUDA_SUCCESS;
}

unsigned real_cuModuleUnload(CUmod_st *module)
{
    if (module->state)
        standin_release(module->state);
    delete module;
    standin_count_objects(-1);
    return CUDA_SUCCESS;
}

unsigned real_cuModuleGetFunction(CUfunc_st **kernel, CUmod_st *module, const char *name)
{
    if (module->program)
        module->kernel.ptx = module->program->kernel(name);
    REQUIRE(module->program ? !!module->kernel.ptx
                            : strcmp(name, FERRY_STEPS_KERNEL) == 0 ||
                                  strcmp(name, FERRY_SHORT_STEPS_KERNEL) == 0 ||
                                  strcmp(name, FERRY_STAGED_KERNEL) == 0 ||
                                  strcmp(name, FERRY_COPY_KERNEL) == 0);
    *kernel = &module->kernel;
    return CUDA_SUCCESS;
}

unsigned real_cuModuleGetGlobal(cuda_pointer *address, size_t *bytes, CUmod_st *module,
                                const char *name)
{
    if (module->program || strcmp(name, "ferry_device_state_copy") != 0)
        return ERROR_NOT_FOUND;
    *bytes = sizeof(ferry_device_state);
    if (!module->state)
        module->state = standin_allocate(*bytes);
    *address = reinterpret_cast<uintptr_t>(module->state);
    return CUDA_SUCCESS;
}

bool kernel_is_compiled(const CUfunc_st *kernel)
{
    return !kernel->ptx;
}

void ptx_read_arguments(const CUfunc_st *kernel, void **parameters, char *arguments)
{
    REQUIRE(kernel->ptx->parameter_bytes <= PTX_ARGUMENT_BYTES);
    for (auto parameter : kernel->ptx->parameters)
        memcpy(arguments + parameter.offset, *parameters++, parameter.bytes);
}

void ptx_run(const CUfunc_st *kernel, const char *arguments)
{
    const ferry_ptx::Launch launch{*kernel->ptx, {1, 1, 1}, {1, 1, 1}, 0, false, arguments};
    ferry_ptx::Grid grid(launch);
    grid.run_block(0);
}

namespace ferry_ptx::machine
{

const Settings &settings()
{
    static const Settings plain{false, false, 0, size_t{64} << 10, 1};
    return plain;
}

// One thread has nobody to wait for.
void pause() {}

void resume() {}

void fail(const std::string &subject, const std::string &cause)
{
    standin_violation("%s: %s", subject.c_str(), cause.c_str());
}

void trap(const std::string &subject, const std::string &cause)
{
    fail(subject, cause);
}

} // namespace ferry_ptx::machine
