#include "pool/ledger/sharing.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* By statfs's f_type. Those that are mounted through FUSE cannot be told from local ones. */
static const struct {
    guint32 type;
    const char *name;
} network_filesystems[] = {
    {0x6969, "NFS"},      {0x517b, "SMB"},        {0xff534d42, "CIFS"}, {0xfe534d42, "SMB"},
    {0x00c36400, "Ceph"}, {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"}, {0x19830326, "BeeGFS"},
    {0x5346414f, "AFS"},  {0x6b414653, "AFS"},    {0x01021997, "9P"},   {0x7461636f, "OCFS2"},
    {0x01161970, "GFS2"},
};

bool sharing_check_local(const char *path, GError **error)
{
    g_autofree char *directory = g_path_get_dirname(path);
    struct statfs info;
    if (statfs(path, &info) < 0 && statfs(directory, &info) < 0)
        return true; /* opening it will say why */
    for (size_t i = 0; i < G_N_ELEMENTS(network_filesystems); i++)
        if ((guint32)info.f_type == network_filesystems[i].type)
            return fail(error, ERR_INPUT,
                        "the ledger %s is on %s, where it could be corrupted; keep it on a local disk of the "
                        "operations host",
                        path, network_filesystems[i].name);
    return true;
}

/* Only its owner can do this, so another user's file is left to that user. */
static void give_group(const char *path, gid_t group)
{
    G_GNUC_UNUSED int refused = lchown(path, (uid_t)-1, group);
}

bool sharing_create(const char *path, GError **error)
{
    mode_t mask = umask(0);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0660 | (0004 & ~mask));
    umask(mask);
    if (fd < 0)
        return errno == EEXIST ||
               fail(error, ERR_SYSTEM, "cannot make the ledger %s: %s", path, g_strerror(errno));
    close(fd);
    g_autofree char *directory = g_path_get_dirname(path);
    struct stat info;
    if (stat(directory, &info) == 0 && (info.st_mode & S_IWGRP))
        give_group(path, info.st_gid);
    return true;
}

void sharing_adopt_mode(const char *path)
{
    struct stat info;
    if (stat(path, &info) == 0 && (info.st_mode & S_IWGRP))
        umask(umask(0) & ~S_IRWXG);
}

void sharing_share_with(const char *path, const char *beside)
{
    struct stat info;
    if (stat(path, &info) == 0 && (info.st_mode & S_IWGRP))
        give_group(beside, info.st_gid);
}

void sharing_adopt_group(const char *path)
{
    for (const char *const *suffix = WORDS("-wal", "-shm", "-locks"); *suffix; suffix++) {
        g_autofree char *beside = g_strconcat(path, *suffix, NULL);
        sharing_share_with(path, beside);
    }
}

const char *sharing_actor(void)
{
    const char *caller = geteuid() == 0 ? g_getenv("SUDO_USER") : NULL;
    return caller && *caller ? caller : g_get_user_name();
}
