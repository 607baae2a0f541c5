// The interpreter's settings, pauses and messages. standin/machine.cpp gives it its memory.
#include "ptx/machine.h"

#include <cfenv>

#include "backend.h"
#include "backoff.h"
#include "ptx/counts.h"
#include "ptx/interpreter.h"
#include "report.h"
#include "settings.h"

namespace ferry_ptx::machine
{

static thread_local ferry_cpu::Backoff backoff =
    (ferry_cpu::reduce_timer_slack(), ferry_cpu::Backoff());

const Settings &settings()
{
    static const Settings loaded{
        ferry_cpu::read_flag("FERRY_CHECK", "0"), ferry_cpu::read_flag("FERRY_STATS", "0"),
        static_cast<uint32_t>(ferry_cpu::settings().cpu_seed), ferry_cpu::settings().cpu_stack_size,
        ferry_cpu::multiprocessor_count()};
    return loaded;
}

void pause()
{
    backoff.pause();
}

void resume()
{
    backoff.reset();
}

void fail(const std::string &subject, const std::string &cause)
{
    ferry_cpu::fatal(subject.c_str(), "%s", cause.c_str());
}

void trap(const std::string &subject, const std::string &cause)
{
    ferry_cpu::trap(subject.c_str(), cause.c_str());
}

} // namespace ferry_ptx::machine

// A thread starts with the rounding mode of the one that made it, and with -ffast-math it flushes
// subnormals. The threads for blocks descend from those of streams.
void ferry_cpu::run_thread_hook()
{
    std::fesetenv(FE_DFL_ENV);
}

// libferry calls this as it starts.
extern "C" void ferry_ptx_set_pe(int pe)
{
    ferry_cpu::set_pe(pe);
}

void ferry_ptx_take_counts(ferry_ptx::Counts *counts)
{
    *counts = ferry_ptx::take_counts();
}

void ferry_ptx_stop_timer()
{
    ferry_ptx::stop_timer();
}

__attribute__((destructor)) static void print_counts()
{
    for (const std::string &line : ferry_ptx::kernel_counts())
        ferry_cpu::notice(nullptr, "%s", line.c_str());
}
