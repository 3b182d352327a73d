#include "validate/parse/net_ports.h"

#include "base/text.h"

#define NET_PREFIX "/sys/class/net/"
#define INTERFACE_UP 0x1

const char *ports_fact(json_t *interfaces, const char *interface, const char *below, const char *file)
{
    g_autofree char *directory = g_strconcat(NET_PREFIX, interface, below, NULL);
    return json_text(json_object_get(interfaces, directory), file);
}

static bool has_adapter(json_t *interfaces, const char *glob)
{
    const char *directory;
    json_t *files;
    json_object_foreach (interfaces, directory, files)
        if (text_fits_glob(json_text(files, "rdma"), glob))
            return true;
    return false;
}

char *ports_adapter_alias(json_t *interfaces, const char *interface)
{
    const char *number = ports_fact(interfaces, interface, "", "rdma_number");
    return number && !has_adapter(interfaces, "mlx5_*") ? g_strconcat("mlx5_", number, NULL) : NULL;
}

static bool is_of_adapter(json_t *interfaces, const char *interface, const char *adapter)
{
    g_autofree char *alias = ports_adapter_alias(interfaces, interface);
    return same_nocase(ports_fact(interfaces, interface, "", "rdma"), adapter) || same_nocase(alias, adapter);
}

const char *ports_find(json_t *interfaces, const Hardware *hardware, const char *port)
{
    const Nic *nic = hardware_find_nic(hardware, port);
    g_autofree char *mac = text_parse_mac(nic ? nic->mac : port);
    const char *directory;
    json_t *files;
    json_object_foreach (interfaces, directory, files) {
        const char *name = directory + strlen(NET_PREFIX);
        if (!g_str_has_prefix(directory, NET_PREFIX) || strchr(name, '/'))
            continue;
        /* The members of a bond all show the bond's MAC. */
        const char *permanent = ports_fact(interfaces, name, "/bonding_slave", "perm_hwaddr");
        if (same_nocase(name, port) ||
            same_nocase(permanent ? permanent : json_text(files, "address"), mac) ||
            is_of_adapter(interfaces, name, port))
            return name;
    }
    return interfaces ? NULL : port;
}

bool ports_is_disabled(json_t *interfaces, const char *interface)
{
    const char *flags = ports_fact(interfaces, interface, "", "flags");
    return flags && !(g_ascii_strtoull(flags, NULL, 16) & INTERFACE_UP);
}

bool ports_lacks_carrier(json_t *interfaces, const char *interface)
{
    return same(ports_fact(interfaces, interface, "", "carrier"), "0");
}
