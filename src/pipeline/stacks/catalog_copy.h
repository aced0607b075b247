/* Moves what is still wanted from one catalog to another. A catalog only grows, so this is how a
 * live view forgets. One thread at a time, while no worker runs. */
#pragma once

#include "pipeline/stacks/catalog.h"

/* An empty catalog that borrows the images and the warnings of another. */
void catalog_init_beside(struct catalog *catalog, const struct catalog *other);
void catalog_deinit_beside(struct catalog *catalog);

/* Zero it and set the first two. */
struct catalog_copier {
    struct catalog *into;
    const struct catalog *from;
    VECTOR(uint32_t) locations; /* by the old id: the new one plus 1 */
    VECTOR(struct location_id) scratch;
};

struct name_id catalog_copy_name(struct catalog_copier *copier, struct name_id name);
struct thread_id catalog_copy_thread(struct catalog_copier *copier, struct thread_id thread);
struct location_id catalog_copy_location(struct catalog_copier *copier,
                                         struct location_id location);
struct stack_id catalog_copy_stack(struct catalog_copier *copier, struct stack_id id);
void catalog_copier_deinit(struct catalog_copier *copier);

/* Empties the catalog of its threads, locations and stacks; names keep their ids. `rescue`, unless
 * NULL, copies those that it still needs. */
void catalog_forget(struct catalog *catalog,
                    void (*rescue)(void *context, struct catalog_copier *copier), void *context);
