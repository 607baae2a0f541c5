#include "gpu/probe.h"

#include <stdio.h>

#include "base/settings.h"
#include "driver/bar.h"
#include "driver/hidden_gpus.h"
#include "gpu/job.h"

static void keep_error(char text[GPU_ERROR_BYTES])
{
    snprintf(text, GPU_ERROR_BYTES, "%s", gpu_error());
}

static bool find_devices(struct gpu_probe_result *found)
{
    int count;
    if (!cuda_count_devices(&found->driver_version, &count))
        return false;
    count = count < GPU_PROBE_MAX ? count : GPU_PROBE_MAX;
    for (int i = 0; i < count; i++)
        if (!cuda_describe(i, &found->devices[i], &found->abilities[i]))
            return false;
    found->count = count;
    return count > 0 || gpu_fail("the driver finds no GPU");
}

static enum gpu_peer_access weakest_access(int count)
{
    enum gpu_peer_access weakest = settings.direct ? PEER_ACCESS_ATOMICS : PEER_ACCESS_NONE;
    for (int pair = 0; pair < count * count; pair++) {
        enum gpu_peer_access peer_access = PEER_ACCESS_NONE;
        gpu_peer_access_between(pair / count, pair % count, &peer_access);
        weakest = weaker_access(weakest, peer_access);
    }
    return weakest;
}

static enum gpu_peer_access weakest_hidden_access(const struct gpu_device *devices, int count)
{
    if (!settings.direct)
        return PEER_ACCESS_NONE;
    if (count == 1)
        return hidden_gpus_weakest_access(devices->uuid);
    enum gpu_peer_access weakest = PEER_ACCESS_ATOMICS;
    for (int from = 0; from < count; from++)
        for (int to = 0; to < count; to++)
            if (to != from)
                weakest =
                    weaker_access(weakest, hidden_gpu_access(devices[from].uuid, devices[to].uuid));
    return weakest;
}

static void evaluate_modes(struct gpu_platform platform, struct gpu_mode_result *found)
{
    const struct gpu_mode *chosen = NULL;
    for (int id = 0; id < GPU_MODES; id++) {
        const struct gpu_mode *mode = &gpu_modes[id];
        found[id].mode = mode;
        found[id].chosen = gpu_mode_is_allowed(mode) && mode->fits(&platform) &&
                           gpu_mode_has_known_links(mode, &platform) &&
                           (!chosen || gpu_fail("mode %s is better", chosen->name));
        if (found[id].chosen)
            chosen = mode;
        else
            keep_error(found[id].why_not);
    }
}

static void evaluate_one_node(const struct net_abilities *net, struct gpu_probe_result *found)
{
    // A job on one node uses TCP, unless FERRY_TRANSPORT is set or FERRY_GPU_HEAP is `device`.
    const struct net_abilities tcp = {0};
    bool keeps_net = settings.transport != 0 || settings.gpu_heap == GPU_HEAP_DEVICE;
    char why_unknown[GPU_ERROR_BYTES] = "";
    struct gpu_platform platform = {found->abilities, keeps_net ? net : &tcp,
                                    weakest_access(found->count), false, why_unknown};
    evaluate_modes(platform, found->one_node);

    platform.weakest_access = weakest_hidden_access(found->devices, found->count);
    keep_error(why_unknown);
    hidden_gpus_stop();
    evaluate_modes(platform, found->one_gpu_each);
}

void gpu_probe(const struct net_abilities *net, struct gpu_probe_result *found)
{
    *found = (struct gpu_probe_result){0};
    if (!find_devices(found)) {
        keep_error(found->why_none);
        return;
    }
    found->gdrcopy = bar_start();
    if (!found->gdrcopy)
        keep_error(found->why_no_gdrcopy);
    evaluate_one_node(net, found);
    evaluate_modes((struct gpu_platform){found->abilities, net, PEER_ACCESS_NONE, false, ""},
                   found->several_nodes);
    bar_stop();
}
