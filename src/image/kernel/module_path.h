/* The names and the files of kernel modules. Each result is for the caller to free. */
#pragma once

/* "/lib/modules/6.1/dm-mod.ko.xz" is "[dm_mod]". */
char *module_name_of_path(const char *path);
/* The path, up to its .ko, that modules.dep in `folder` under `root` has for a name; else NULL. */
char *module_path_find(const char *root, const char *folder, const char *name);
