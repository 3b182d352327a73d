#include "provision/system/image.h"

#include "base/process.h"

#include <stdint.h>
#include <sys/stat.h>

#define MIB (1 << 20)
#define RESERVED_MIB 10 /* the seed and the marker: see templates/netboot/ramdisk-disk.sh */
#define HEAD_BYTES MIB  /* all that comes before the first partition */
#define GPT_ENTRY_BYTES 128

static const struct {
    const char *magic, *unpack;
} compressions[] = {{"\x28\xb5\x2f\xfd", "zstd -dc"},
                    {"\xfd"
                     "7zXZ",
                     "xz -dc"},
                    {"\x1f\x8b", "gzip -dc"}};

void image_free(Image *image)
{
    if (!image)
        return;
    g_free(image->path);
    g_free(image->checksum);
    g_free(image->stamp);
    g_strfreev(image->names);
    g_free(image);
}

/* The first bytes of the unpacked file, padded with zeros. */
static guchar *read_head(const Image *image, GError **error)
{
    g_autofree char *script =
        g_strdup_printf("%s <\"$1\" | cat - /dev/zero | head -c %d | base64", image->unpack, HEAD_BYTES);
    g_autofree char *encoded = NULL;
    gsize length;
    return process_run(WORDS("sh", "-c", script, "sh", image->path), &encoded, error)
               ? g_base64_decode(encoded, &length)
               : NULL;
}

static bool measure(Image *image, GError **error)
{
    g_autofree char *script = g_strdup_printf("%s <\"$1\" | cksum", image->unpack), *output = NULL;
    if (!process_run(WORDS("bash", "-o", "pipefail", "-c", script, "bash", image->path), &output, error)) {
        g_prefix_error(error, "the image %s cannot be unpacked: ", image->path);
        return false;
    }
    image->checksum = g_strndup(output, strcspn(output, " "));
    image->bytes = g_ascii_strtoll(output + strlen(image->checksum), NULL, 10);
    return true;
}

static bool refuse_containers(const Image *image, const guchar *head, GError **error)
{
    g_autofree char *quoted = g_shell_quote(image->path);
    if (memcmp(head, "QFI\xfb", 4) == 0)
        return fail(error, ERR_INPUT,
                    "the image %s is qcow2, not raw; %sconvert it with: qemu-img convert -O raw %s image.raw",
                    image->path, same(image->unpack, "cat") ? "" : "unpack it, then ", quoted);
    if (memcmp(head + 257, "ustar", 5) == 0)
        return fail(error, ERR_INPUT,
                    "the image %s is a tar archive; take the raw disk out of it with: tar -xf %s",
                    image->path, quoted);
    return true;
}

static guint64 little_endian(const guchar *bytes, int length)
{
    guint64 number = 0;
    while (length--)
        number = number << 8 | bytes[length];
    return number;
}

static char *guid_text(const guchar *guid)
{
    return g_strdup_printf("%08x-%04x-%04x-%02x%02x-%02x%02x%02x%02x%02x%02x", (guint)little_endian(guid, 4),
                           (guint)little_endian(guid + 4, 2), (guint)little_endian(guid + 6, 2), guid[8],
                           guid[9], guid[10], guid[11], guid[12], guid[13], guid[14], guid[15]);
}

/* blkid needs only the start of a filesystem, and ends with 2 where it finds none. */
static bool add_filesystem(const Image *image, guint64 start, GStrvBuilder *names, GError **error)
{
    g_autofree char *blkid = process_find("blkid", "util-linux", error), *output = NULL;
    g_autofree char *script =
        g_strdup_printf("piece=$(mktemp) || exit; trap 'rm -f \"$piece\"' EXIT; "
                        "%s <\"$1\" | tail -c +%" G_GUINT64_FORMAT " | head -c 4M >\"$piece\" || exit; "
                        "\"$2\" -p -s UUID -s LABEL -o value \"$piece\" || [ $? = 2 ]",
                        image->unpack, start + 1);
    if (!blkid || !process_run(WORDS("sh", "-c", script, "sh", image->path, blkid), &output, error)) {
        g_prefix_error(error, "the filesystems of the image %s cannot be read: ", image->path);
        return false;
    }
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            g_strv_builder_add(names, *line);
    return true;
}

static bool read_names(Image *image, const guchar *head, GError **error)
{
    static const guchar unused[16] = {0};
    const guchar *header = head + image->sector_size;
    guint64 first = little_endian(header + 72, 4) * image->sector_size, count = little_endian(header + 80, 4),
            size = MAX(little_endian(header + 84, 4), GPT_ENTRY_BYTES);
    if (first > HEAD_BYTES || count * size > HEAD_BYTES - first)
        return fail(error, ERR_INPUT, "the partition table of the image %s is not within its first MiB",
                    image->path);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (guint64 i = 0; i < count; i++) {
        const guchar *entry = head + first + i * size;
        if (memcmp(entry, unused, sizeof unused) == 0)
            continue;
        g_autofree char *guid = guid_text(entry + 16);
        g_strv_builder_add(names, guid);
        if (!add_filesystem(image, little_endian(entry + 32, 8) * image->sector_size, names, error))
            return false;
    }
    image->names = g_strv_builder_end(names);
    return true;
}

/* A copy or a reproducible build may keep the size and the time of modification, but not the time of change.
 */
char *image_stamp(const char *path)
{
    struct stat info;
    if (stat(path, &info) < 0 || !S_ISREG(info.st_mode))
        return NULL;
    return g_strdup_printf("%ju %jd %jd.%09ld", (uintmax_t)info.st_ino, (intmax_t)info.st_size,
                           (intmax_t)info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
}

Image *image_inspect(const char *path, GError **error)
{
    char *stamp = image_stamp(path);
    if (!stamp)
        return fail_null(error, ERR_INPUT, "there is no image at %s; `rackwake image` builds one", path);
    g_autoptr(Image) image = g_new(Image, 1);
    *image = (Image){.path = g_strdup(path), .unpack = "cat", .stamp = stamp};
    g_autofree guchar *packed = read_head(image, error);
    for (size_t i = 0; packed && i < G_N_ELEMENTS(compressions); i++)
        if (memcmp(packed, compressions[i].magic, strlen(compressions[i].magic)) == 0)
            image->unpack = compressions[i].unpack;
    g_autofree guchar *head = packed ? read_head(image, error) : NULL;
    if (!head || !refuse_containers(image, head, error) || !measure(image, error))
        return NULL;
    /* The GPT header is in the second sector, and says which is the last. */
    for (int size = 512; size <= 4096 && !image->sector_size; size *= 8)
        if (memcmp(head + size, "EFI PART", 8) == 0)
            image->sector_size = size;
    if (!image->sector_size)
        return fail_null(error, ERR_INPUT, "the image %s has no GPT partition table, so UEFI cannot boot it",
                         path);
    guint64 last_sector = little_endian(head + image->sector_size + 32, 8);
    if (last_sector >= (guint64)image->bytes / image->sector_size || image->bytes % image->sector_size)
        return fail_null(error, ERR_INPUT,
                         "the image %s is cut short: its partition table describes a larger disk", path);
    return read_names(image, head, error) ? g_steal_pointer(&image) : NULL;
}

bool image_fits(const Image *image, const Disk *disk, GError **error)
{
    if (disk->sector_size != image->sector_size)
        return fail(error, ERR_INPUT,
                    "the image is made for %d-byte sectors, but the disk has %d-byte sectors",
                    image->sector_size, disk->sector_size);
    gint64 needed = (image->bytes + MIB - 1) / MIB + RESERVED_MIB;
    return needed <= disk->bytes / MIB ||
           fail(error, ERR_INPUT,
                "the image needs %" G_GINT64_FORMAT " MiB, but the disk has %" G_GINT64_FORMAT " MiB", needed,
                disk->bytes / MIB);
}
