/* The settings that jemalloc reads when a program starts. The Makefile links it in place of glibc's malloc,
 * which needs more memory for a large site. By default jemalloc caches so much for each thread that a
 * thousand threads take a gigabyte. */
const char *malloc_conf =
    "narenas:1,tcache_max:256,tcache_nslots_small_min:8,tcache_nslots_small_max:20,dirty_decay_ms:300";
