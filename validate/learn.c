#include "validate/learn.h"

#include "validate/gpu_side.h"
#include "validate/host_side.h"

json_t *learn_expect(const Snapshot *snapshot, const Hardware *hardware)
{
    json_t *expect = json_object(), *firmware = json_object();
    cpu_learn(snapshot, expect);
    memory_learn(snapshot, expect);
    disks_learn(snapshot, expect);
    pcie_learn(snapshot, expect);
    gpu_learn(snapshot, expect);
    nvlink_learn(snapshot, expect);
    infiniband_learn(snapshot, expect);
    zfs_learn(snapshot, expect);
    software_learn(snapshot, expect);
    FOR_EACH (const Part, image, hardware->firmware)
        if (same(image->id, "BIOS") || same(image->id, "BMC"))
            json_put(firmware, image->id, image->version);
    if (json_object_size(firmware))
        json_object_set(expect, "firmware", firmware);
    json_decref(firmware);
    return expect;
}

void learn_traits(const Snapshot *snapshot, json_t *traits)
{
    host_traits(snapshot, traits);
    gpu_traits(snapshot, traits);
    infiniband_traits(snapshot, traits);
}
