#include "vm-lab/racks.h"

Racks *racks_read(G_GNUC_UNUSED Lab *lab, Problems *problems, const Node *node)
{
    if (node)
        problems_add(problems, node->place, "this lab has one subnet");
    return NULL;
}

void racks_free(Racks *racks)
{
    g_free(racks);
}
