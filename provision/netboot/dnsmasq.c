#include "provision/netboot/dnsmasq.h"

#include "base/process.h"
#include "base/template.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct Dnsmasq {
    char *directory;
    GPid pid;
    FILE *output, *log;
    GThread *reader;
    DnsmasqListener listener;
    void *data;
};

/* It replaces the file, so the result is ours even when the last one was another user's. */
static bool write_file(const Dnsmasq *dnsmasq, const char *name, const char *bytes, gssize length,
                       GError **error)
{
    g_autofree char *path = g_build_filename(dnsmasq->directory, name, NULL);
    return g_file_set_contents_full(
        path, bytes, length, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, error);
}

/* Whoever may write beside a directory that we make may write in it, as the users of one ledger must. */
static bool make_directory(const char *path, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return true;
    g_autofree char *above = g_path_get_dirname(path);
    struct stat parent, made;
    if (!make_directory(above, error))
        return false;
    if (mkdir(path, 0777) < 0)
        return errno == EEXIST || fail(error, ERR_SYSTEM, "cannot make %s: %s", path, g_strerror(errno));
    if (stat(above, &parent) == 0 && (parent.st_mode & (S_IWGRP | S_ISVTX)) == S_IWGRP &&
        chown(path, -1, parent.st_gid) == 0 && stat(path, &made) == 0)
        chmod(path, made.st_mode | S_IRWXG | S_ISGID);
    return true;
}

static json_t *config_values(const Site *site, const char *server_url)
{
    json_t *networks = json_array();
    FOR_EACH (const Network, network, site->networks) {
        g_autofree char *subnet = address_to_text(&network->subnet),
                        *netmask = address_netmask(&network->subnet);
        if (network->subnet.family == AF_INET)
            json_array_append_new(networks, json_pack("{si ss ss ss?}", "index", network_i, "subnet", subnet,
                                                      "netmask", netmask, "gateway", network->gateway));
    }
    return json_pack("{ss ss sb sb so}", "interface", site->netboot.interface, "server", server_url, "proxy",
                     site->netboot.proxy, "full", !site->netboot.proxy, "networks", networks);
}

static bool write_files(const Dnsmasq *dnsmasq, const Site *site, const char *server_url, GError **error)
{
    g_autofree char *tftp = g_build_filename(dnsmasq->directory, "tftp", NULL), *ipxe = NULL;
    gsize ipxe_length;
    if (!g_file_get_contents(IPXE_PROGRAM, &ipxe, &ipxe_length, NULL))
        return fail(error, ERR_SYSTEM, "cannot read %s (Debian package ipxe)", IPXE_PROGRAM);
    if (!make_directory(tftp, error))
        return false;
    g_autoptr(json_t) values = config_values(site, server_url);
    g_autofree char *config = template_render(site->templates, "dnsmasq.conf", values, error);
    /* As root, dnsmasq serves only files that anyone may read. */
    g_autofree char *served = g_build_filename(tftp, "snponly.efi", NULL);
    return config && write_file(dnsmasq, "dnsmasq.conf", config, -1, error) &&
           write_file(dnsmasq, "hosts", "", 0, error) &&
           write_file(dnsmasq, "tftp/snponly.efi", ipxe, (gssize)ipxe_length, error) &&
           (chmod(served, 0644) == 0 ||
            fail(error, ERR_SYSTEM, "cannot make %s readable: %s", served, g_strerror(errno)));
}

static bool read_line(const Dnsmasq *dnsmasq, char *line, int size)
{
    if (!fgets(line, size, dnsmasq->output))
        return false;
    fputs(line, dnsmasq->log);
    fflush(dnsmasq->log);
    return true;
}

static void *follow_log(void *data)
{
    const Dnsmasq *dnsmasq = data;
    char line[1024];
    while (read_line(dnsmasq, line, sizeof line))
        dnsmasq->listener(g_strchomp(line), dnsmasq->data);
    dnsmasq->listener(NULL, dnsmasq->data);
    return NULL;
}

/* dnsmasq reports that it has started only once its sockets are bound. */
static bool await_start(const Dnsmasq *dnsmasq, GError **error)
{
    g_autoptr(GString) said = g_string_new(NULL);
    char line[1024];
    while (read_line(dnsmasq, line, sizeof line)) {
        if (strstr(line, "started, version"))
            return true;
        g_string_append(said, line);
    }
    g_autofree char *brief = text_tail(said->str, 2);
    bool denied = strstr(brief, "ermission") || strstr(brief, "not permitted") || strstr(brief, "capability");
    return fail(error, ERR_SYSTEM, "dnsmasq did not start: %s%s", brief,
                denied ? "; serving DHCP needs root, or CAP_NET_ADMIN, CAP_NET_RAW and CAP_NET_BIND_SERVICE"
                       : "");
}

static bool launch(Dnsmasq *dnsmasq, GError **error)
{
    g_autofree char *program = process_find("dnsmasq", "dnsmasq-base", error),
                    *log = g_build_filename(dnsmasq->directory, "dnsmasq.log", NULL);
    int ends[2];
    if (!program)
        return false;
    unlink(log); /* it may be another user's */
    if (!(dnsmasq->log = fopen(log, "we")) || pipe2(ends, O_CLOEXEC) < 0)
        return fail(error, ERR_SYSTEM, "cannot write %s: %s", log, g_strerror(errno));
    /* --no-daemon also keeps it from changing user, which would cut the tie to its parent's life.
     * The hosts file sets no tag of its own, since dnsmasq 2.90 aborts when it reloads one that has been
     * used. */
    dnsmasq->pid = process_start(WORDS("env", "LC_ALL=C", program, "--no-daemon", "--conf-file=dnsmasq.conf",
                                       "--tag-if=set:installing,tag:known"),
                                 dnsmasq->directory, ends[1], error);
    close(ends[1]);
    dnsmasq->output = fdopen(ends[0], "r");
    return dnsmasq->pid && await_start(dnsmasq, error);
}

Dnsmasq *dnsmasq_start(const Site *site, const char *directory, const char *server_url,
                       DnsmasqListener listener, void *data, GError **error)
{
    Dnsmasq *dnsmasq = g_new(Dnsmasq, 1);
    *dnsmasq = (Dnsmasq){.directory = g_strdup(directory), .listener = listener, .data = data};
    if (!write_files(dnsmasq, site, server_url, error) || !launch(dnsmasq, error)) {
        dnsmasq_stop(dnsmasq);
        return NULL;
    }
    dnsmasq->reader = g_thread_new("dnsmasq", follow_log, dnsmasq);
    return dnsmasq;
}

void dnsmasq_stop(Dnsmasq *dnsmasq)
{
    if (!dnsmasq)
        return;
    process_stop(dnsmasq->pid);
    g_clear_pointer(&dnsmasq->reader, g_thread_join);
    g_clear_pointer(&dnsmasq->output, fclose);
    g_clear_pointer(&dnsmasq->log, fclose);
    g_free(dnsmasq->directory);
    g_free(dnsmasq);
}

bool dnsmasq_set_hosts(Dnsmasq *dnsmasq, const char *lines, GError **error)
{
    return write_file(dnsmasq, "hosts", lines, -1, error) && kill(dnsmasq->pid, SIGHUP) == 0;
}
