#include "validate/learn.h"

json_t *learn_expect(G_GNUC_UNUSED const Snapshot *snapshot, const Hardware *hardware)
{
    json_t *expect = json_object(), *firmware = json_object();
    FOR_EACH (const Part, image, hardware->firmware)
        if (same(image->id, "BIOS") || same(image->id, "BMC"))
            json_put(firmware, image->id, image->version);
    if (json_object_size(firmware))
        json_object_set(expect, "firmware", firmware);
    json_decref(firmware);
    return expect;
}

void learn_traits(G_GNUC_UNUSED const Snapshot *snapshot, G_GNUC_UNUSED json_t *traits)
{
}
