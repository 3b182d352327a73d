#include "provision/netboot/boot_server.h"

#include "base/httpd.h"
#include "base/template.h"
#include "base/text.h"
#include "inventory/link.h"
#include "provision/install/cloud_init.h"
#include "provision/netboot/builder.h"
#include "provision/netboot/dnsmasq.h"
#include "provision/netboot/interface_lock.h"

#include <unistd.h>

typedef struct {
    const Host *host;
    char *address, *script, *last_seen;
    Reached reached;
} Offer;

struct BootServer {
    const Job *job;
    char *url, *first_script, *ramdisk;
    int turn;
    Httpd *httpd;
    Dnsmasq *dnsmasq;
    GMutex mutex; /* guards the rest */
    GHashTable *by_mac;
    bool dnsmasq_ended;
};

static void offer_free(void *data)
{
    Offer *offer = data;
    g_free(offer->address);
    g_free(offer->script);
    g_free(offer->last_seen);
    g_free(offer);
}

static void note_progress(Offer *offer, Reached reached, const char *seen)
{
    if (reached >= offer->reached)
        set_text(&offer->last_seen, seen);
    offer->reached = MAX(offer->reached, reached);
}

static void hear_dnsmasq(const char *line, void *data)
{
    BootServer *offers = data;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&offers->mutex);
    offers->dnsmasq_ended = !line;
    const char *message = line && strstr(line, "]: ") ? strstr(line, "]: ") + 3 : "";
    g_auto(GStrv) words = g_strsplit(message, " ", -1);
    for (char **word = words; *word; word++) {
        Offer *offer = g_hash_table_lookup(offers->by_mac, *word);
        if (offer)
            note_progress(offer, REACHED_DHCP, message);
    }
}

static void serve_host(BootServer *offers, Offer *offer, const char *name, Request *request)
{
    if (same(name, "host.ipxe")) {
        note_progress(offer, REACHED_IPXE, "iPXE fetched its script");
        request_reply(request, 200, "text/plain", offer->script);
    } else if (same(name, "kernel") || same(name, "initrd")) {
        g_autofree char *path = g_build_filename(offers->ramdisk, name, NULL);
        note_progress(offer, REACHED_IPXE,
                      same(name, "kernel") ? "iPXE asked for the kernel"
                                           : "iPXE asked for the kernel and the ramdisk");
        request_reply_file(request, path);
    } else if (same(name, "key")) {
        g_autofree char *line = g_strconcat(sshkey_public(offers->job->ssh_key), "\n", NULL);
        note_progress(offer, REACHED_KERNEL, "the ramdisk fetched our public key");
        request_reply(request, 200, "text/plain", line);
    } else if (same(name, "image")) {
        request_reply_file(request, offer->host->image);
    }
}

static void serve(Request *request, void *data)
{
    BootServer *offers = data;
    g_auto(GStrv) parts = g_strsplit(request->path, "/", 5);
    g_autofree char *mac =
        g_strv_length(parts) == 4 && same(parts[1], "hosts") ? text_parse_mac(parts[2]) : NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&offers->mutex);
    Offer *offer = mac ? g_hash_table_lookup(offers->by_mac, mac) : NULL;
    if (offer)
        serve_host(offers, offer, parts[3], request);
    else if (same(request->path, "/boot.ipxe"))
        request_reply(request, 200, "text/plain", offers->first_script);
    else if (same(request->path, "/snponly.efi"))
        request_reply_file(request, IPXE_PROGRAM);
    if (!request->response)
        request_reply(request, 404, "text/plain", "not offered\n");
}

static bool find_ramdisk(BootServer *offers, GError **error)
{
    const char *named = offers->job->site->netboot.ramdisk;
    offers->ramdisk = named ? g_strdup(named) : builder_cache("generic");
    for (const char *const *name = WORDS("kernel", "initrd"); *name; name++) {
        g_autofree char *path = g_build_filename(offers->ramdisk, *name, NULL);
        if (access(path, R_OK) < 0)
            return fail(error, ERR_INPUT, "there is no ramdisk in %s; build it with `rackwake image`",
                        offers->ramdisk);
    }
    return true;
}

static bool start(BootServer *offers, GError **error)
{
    const Site *site = offers->job->site;
    const NetbootSettings *settings = &site->netboot;
    Address ours;
    if (!find_ramdisk(offers, error) || !address_of_interface(settings->interface, &ours, error) ||
        (offers->turn = interface_lock_take(settings->interface, error)) < 0)
        return false;
    g_autofree char *address = address_to_text(&ours);
    offers->url = g_strdup_printf("http://%s:%d", address, settings->port);
    g_autoptr(json_t) values = json_pack("{ss}", "server", offers->url);
    if (!(offers->first_script = template_render(site->templates, "boot.ipxe", values, error)))
        return false;
    HttpdOptions options = {
        .listener = httpd_listen(address, settings->port, error), .handler = serve, .data = offers};
    if (options.listener < 0 || !(offers->httpd = httpd_new(&options, error)))
        return false;
    g_autofree char *directory =
        g_strdup_printf("%s-netboot/%s", offers->job->ledger_path, settings->interface);
    return (offers->dnsmasq = dnsmasq_start(site, directory, offers->url, hear_dnsmasq, offers, error));
}

BootServer *boot_server_start(const Job *job, GError **error)
{
    BootServer *offers = g_new(BootServer, 1);
    *offers = (BootServer){
        .job = job, .turn = -1, .by_mac = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, offer_free)};
    g_mutex_init(&offers->mutex);
    if (!start(offers, error))
        g_clear_pointer(&offers, boot_server_stop);
    return offers;
}

void boot_server_stop(BootServer *offers)
{
    if (!offers)
        return;
    dnsmasq_stop(offers->dnsmasq);
    httpd_free(offers->httpd);
    if (offers->turn >= 0)
        close(offers->turn);
    g_hash_table_unref(offers->by_mac);
    g_mutex_clear(&offers->mutex);
    g_free(offers->url);
    g_free(offers->first_script);
    g_free(offers->ramdisk);
    g_free(offers);
}

char *boot_server_url(const BootServer *offers, const char *mac)
{
    g_autofree char *dashed = g_strdelimit(g_strdup(mac), ":", '-');
    return g_strdup_printf("%s/hosts/%s", offers->url, dashed);
}

static bool publish(BootServer *offers, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    GHashTableIter all;
    void *mac, *offer;
    for (g_hash_table_iter_init(&all, offers->by_mac); g_hash_table_iter_next(&all, &mac, &offer);)
        g_string_append_printf(lines, "%s,set:installing,%s\n", (char *)mac, ((Offer *)offer)->address);
    return dnsmasq_set_hosts(offers->dnsmasq, lines->str, error);
}

/* The ramdisk is untagged on the boot port, whatever the installed system will be. */
static void use_boot_address(json_t *values, const Site *site, const Host *host)
{
    const Network *network = link_boot_network(site, host);
    g_autofree char *address = link_boot_address(host);
    json_object_update_new(values, json_pack("{ss si ss?}", "address", address, "prefix",
                                             network->subnet.prefix, "gateway", network->gateway));
}

static char *render_script(const BootServer *offers, const Task *task, const char *mac, GError **error)
{
    const Site *site = offers->job->site;
    g_autoptr(json_t) values = cloud_init_values(offers->job, task->host, task->record->install->id, mac);
    g_autofree char *url = boot_server_url(offers, mac);
    g_auto(GStrv) arguments = g_strsplit(site->netboot.kernel_args ? site->netboot.kernel_args : "", " ", -1);
    json_put(values, "url", url);
    use_boot_address(values, site, task->host);
    json_object_set_new(values, "kernel_args", json_array());
    for (char **argument = arguments; *argument; argument++)
        json_array_append_new(json_at(values, "kernel_args"), json_pack("{ss}", "argument", *argument));
    return template_render(site->templates, "host.ipxe", values, error);
}

bool boot_server_add(BootServer *offers, const Task *task, const char *mac, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&offers->mutex);
    if (offers->dnsmasq_ended)
        return fail(error, ERR_SYSTEM, "dnsmasq has ended; its log is in %s-netboot",
                    offers->job->ledger_path);
    if (g_hash_table_contains(offers->by_mac, mac))
        return true;
    Offer offer = {.host = task->host, .script = render_script(offers, task, mac, error)};
    if (!offer.script)
        return false;
    offer.address = link_boot_address(task->host);
    g_hash_table_insert(offers->by_mac, g_strdup(mac), g_memdup2(&offer, sizeof offer));
    return publish(offers, error);
}

void boot_server_remove(BootServer *offers, const char *mac)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&offers->mutex);
    if (g_hash_table_remove(offers->by_mac, mac))
        publish(offers, NULL);
}

Reached boot_server_progress(BootServer *offers, const char *mac, char **last_seen)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&offers->mutex);
    const Offer *offer = g_hash_table_lookup(offers->by_mac, mac);
    *last_seen = offer ? g_strdup(offer->last_seen) : NULL;
    return offer ? offer->reached : REACHED_POWER;
}
