#include "thread.h"

#include <atomic>
#include <csignal>
#include <pthread.h>
#include <system_error>
#include <thread>

#include "hooks.h"
#include "preempt.h"
#include "report.h"

namespace ferry_cpu
{

static std::atomic<void (*)()> thread_hook;

void run_thread_hook()
{
    if (auto hook = thread_hook.load())
        hook();
}

void start_thread(const char *name, std::function<void()> body)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGPROF, PREEMPT_SIGNAL})
        sigdelset(&blocked, signal);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    try {
        std::thread([name, body = std::move(body)] {
            pthread_setname_np(pthread_self(), name);
            body();
        }).detach();
    } catch (const std::system_error &error) {
        fatal("CPU executor",
              "cannot start a thread: %s; raise ulimit -u, or lower FERRY_CPU_BLOCKS",
              error.what());
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

} // namespace ferry_cpu

void ferry_cpu_set_thread_hook(void (*hook)())
{
    ferry_cpu::thread_hook = hook;
}
