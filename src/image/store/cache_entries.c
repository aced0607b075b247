#include "image/store/cache_entries.h"

#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

#include "base/destination.h"
#include "base/file.h"

#define LINKS_FOLDER ".build-id"

/* In the fts_number of a folder. */
enum fate {
    FATE_KEPT,
    FATE_REMOVED,
    FATE_REMOVED_IF_EMPTY,
};

struct walk {
    const char *folder;
    cache_visitor *visit;
    void *context;
    bool has_removed;
};

static const char *const leaves[] = {"elf", "debug", "vdso", "memory", "kallsyms", "probes"};

static bool is_leaf(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(leaves); i++) {
        if (!strcmp(name, leaves[i]))
            return true;
    }
    return false;
}

static bool is_entry(const FTSENT *node)
{
    if (node->fts_level < 2 || node->fts_name[strspn(node->fts_name, "0123456789abcdef")])
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(leaves); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", node->fts_accpath, leaves[i]);
        struct stat status;
        if (!lstat(path, &status) && S_ISREG(status.st_mode))
            return true;
    }
    return false;
}

static bool is_unwanted(const struct walk *walk, const FTSENT *node)
{
    const char *below = node->fts_path + strlen(walk->folder);
    below += strspn(below, "/");
    AUTO_FREE char *path = xasprintf("%s%.*s", *below == '[' ? "" : "/",
                                     (int)(strlen(below) - node->fts_namelen - 1), below);
    return walk->visit(walk->context, &(struct cache_entry){.id = node->fts_name,
                                                            .path = path,
                                                            .used = node->fts_statp->st_mtime});
}

static struct error *remove_file(const FTSENT *node)
{
    node->fts_parent->fts_number = node->fts_parent->fts_number ?: FATE_REMOVED_IF_EMPTY;
    return unlink(node->fts_accpath) && errno != ENOENT
               ? error_system(errno, "cannot remove %s", node->fts_path)
               : NULL;
}

static struct error *step_for_entries(struct walk *walk, FTSENT *node)
{
    if (node->fts_info == FTS_D && is_entry(node) && is_unwanted(walk, node)) {
        node->fts_number = FATE_REMOVED;
        walk->has_removed = true;
    }
    bool goes = node->fts_info != FTS_D && node->fts_info != FTS_DP &&
                node->fts_parent->fts_number == FATE_REMOVED && is_leaf(node->fts_name);
    return goes ? remove_file(node) : NULL;
}

static struct error *step_for_links(UNUSED struct walk *walk, FTSENT *node)
{
    bool is_link = node->fts_info == FTS_SL && node->fts_level == 3 &&
                   !strcmp(node->fts_parent->fts_parent->fts_name, LINKS_FOLDER);
    return is_link && file_check_access(node->fts_accpath, F_OK) == ENOENT ? remove_file(node)
                                                                           : NULL;
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static struct error *walk_tree(struct walk *walk, struct error *(*step)(struct walk *, FTSENT *))
{
    FTS *tree = fts_open((char *[]){(char *)walk->folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW,
                         compare_names);
    struct error *error = tree ? NULL : error_system(errno, "cannot read %s", walk->folder);
    for (FTSENT *node; !error && (node = fts_read(tree));) {
        if (node->fts_errno && node->fts_errno != ENOENT)
            error = error_system(node->fts_errno, "cannot read %s", node->fts_path);
        else if (node->fts_level)
            error = step(walk, node);
        if (node->fts_info == FTS_DP && node->fts_level && node->fts_number &&
            !rmdir(node->fts_accpath))
            node->fts_parent->fts_number = node->fts_parent->fts_number ?: FATE_REMOVED_IF_EMPTY;
    }
    if (tree)
        fts_close(tree);
    return error;
}

struct error *cache_visit(const char *folder, cache_visitor *visit, void *context)
{
    AUTO_FREE char *resolved = NULL;
    TRY(path_resolve_trusted(folder, &resolved));
    struct walk walk = {.folder = resolved, .visit = visit, .context = context};
    struct error *error = walk_tree(&walk, step_for_entries);
    return walk.has_removed ? error_first(error, walk_tree(&walk, step_for_links)) : error;
}
