#include "diag/activity.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "boot/launcher.h"
#include "gpu/kernels/modules.h"
#include "proxy/long_wait.h"

#define TOPIC_BYTES 128

// Reads the start of a thread's file in /proc. The text is empty if that fails.
static char *read_about(pid_t thread, const char *topic, char text[TOPIC_BYTES])
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/task/%d/%s", (int)thread, topic);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, TOPIC_BYTES - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (file >= 0)
        close(file);
    return text;
}

// A futex with no timeout is how a thread waits for a lock, a condition or another thread. Any
// other system call may be ended by a timer, a file or another process.
static bool waits_for_another_thread(pid_t thread)
{
    char text[TOPIC_BYTES];
    char *next = read_about(thread, "syscall", text);
    if (strtol(next, &next, 10) != SYS_futex)
        return false;
    for (int skipped = 0; skipped < 3; skipped++) // the word, the operation and the value
        (void)strtoull(next, &next, 16);
    return strncmp(next, " 0x0 ", 5) == 0;
}

// Whether the thread runs none of the program's code. The executor's threads do run kernels, so
// they are left out only if the driver has already reported on those.
static bool works_for_library(pid_t thread, bool driver_answers)
{
    char name[TOPIC_BYTES];
    read_about(thread, "comm", name);
    if (strcmp(name, "ferry-stream\n") == 0 || strcmp(name, "ferry-block\n") == 0)
        return driver_answers;
    return strncmp(name, "ferry-", 6) == 0 || thread == launcher_thread();
}

static bool some_thread_is_active(bool driver_answers)
{
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return true;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        found = thread && !long_waits_hold(thread) && !works_for_library(thread, driver_answers) &&
                !waits_for_another_thread(thread);
    }
    closedir(threads);
    return found;
}

bool activity_is_possible(void)
{
    const struct gpu_driver *driver = gpu_modules_active_driver;
    if (driver && (!driver->has_only_waited || !driver->has_only_waited()))
        return true;
    return some_thread_is_active(driver != NULL);
}
