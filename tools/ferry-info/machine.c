// The build, the machine and the settings.
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/settings.h"
#include "boot/launcher.h"
#include "boot/topology.h"
#include "build.h"
#include "info.h"
#include "report.h"

void describe_build(void)
{
    report_group("build");
    report_text("version", FERRY_VERSION);
    report_text("openshmem", "1.6");
    report_text("compiler", BUILD_COMPILER);
    report_text("type", BUILD_TYPE);
    report_text("sanitizers", *BUILD_SANITIZERS ? BUILD_SANITIZERS : NULL);
    report_flag("pmix", FERRY_WITH_PMIX);
    report_flag("hwloc", FERRY_WITH_HWLOC);
    report_flag("verbs", FERRY_WITH_VERBS);
    report_flag("libfabric", FERRY_WITH_OFI);
    report_flag("nvtx", FERRY_WITH_NVTX);
    report_flag("nvcc", FERRY_WITH_NVCC);
    report_close();
}

static void describe_limit(const char *name, int resource,
                           void (*report)(const char *, unsigned long long))
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return;
    const struct {
        const char *name;
        rlim_t value;
    } kinds[] = {{"soft", limit.rlim_cur}, {"hard", limit.rlim_max}};
    report_group(name);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].value == RLIM_INFINITY)
            report_unlimited(kinds[i].name);
        else
            report(kinds[i].name, kinds[i].value);
    }
    report_close();
}

static void describe_library(const char *name, const char *why_absent)
{
    report_text(name, why_absent ? why_absent : "present");
}

void describe_machine(void)
{
    struct utsname system;
    uname(&system);
    cpu_set_t allowed[8]; // as many CPUs as Linux allows
    report_group("machine");
    report_text("host", system.nodename);
    report_text("kernel", system.release);
    report_text("architecture", system.machine);
    report_number("cpus", (unsigned long long)sysconf(_SC_NPROCESSORS_ONLN));
    if (sched_getaffinity(0, sizeof allowed, allowed) == 0)
        report_number("cpus_allowed", (unsigned)CPU_COUNT_S(sizeof allowed, allowed));
    report_bytes("memory", (unsigned long long)sysconf(_SC_PHYS_PAGES) * (unsigned)getpagesize());
    describe_library("pmix", launcher_why_absent());
    describe_library("hwloc", topology_why_absent());
    report_close();

    report_group("limits");
    describe_limit("memlock", RLIMIT_MEMLOCK, report_bytes);
    describe_limit("descriptors", RLIMIT_NOFILE, report_number);
    describe_limit("address_space", RLIMIT_AS, report_bytes);
    report_close();
}

void describe_settings(void)
{
    struct setting_description setting;
    report_list("settings");
    for (size_t i = 0; settings_describe(i, &setting); i++) {
        report_group(NULL);
        report_text("name", setting.name);
        report_text("value", setting.value);
        report_text("default", *setting.fallback ? setting.fallback : NULL);
        report_text("accepts", setting.accepts);
        report_text("help", setting.help);
        report_close();
    }
    report_close();
}
