#include "pipeline/stacks/catalog_copy.h"

void catalog_init_beside(struct catalog *catalog, const struct catalog *other)
{
    *catalog = (struct catalog){other->images, other->image_options, other->warnings,
                                .stack_budget = other->stack_budget};
    memcpy(catalog->fault_explanations, other->fault_explanations,
           sizeof other->fault_explanations);
    catalog_add_name(catalog, "");
}

static void drop_all_but_names(struct catalog *catalog)
{
    interner_deinit(&catalog->threads);
    interner_deinit(&catalog->locations);
    interner_deinit(&catalog->stacks);
}

void catalog_deinit_beside(struct catalog *catalog)
{
    interner_deinit(&catalog->names);
    drop_all_but_names(catalog);
}

struct name_id catalog_copy_name(struct catalog_copier *copier, struct name_id name)
{
    return name.index ? catalog_add_name(copier->into, catalog_name(copier->from, name)) : name;
}

struct thread_id catalog_copy_thread(struct catalog_copier *copier, struct thread_id thread)
{
    struct thread copy = *catalog_thread(copier->from, thread);
    copy.comm = catalog_copy_name(copier, copy.comm);
    copy.host = catalog_copy_name(copier, copy.host);
    copy.file = catalog_copy_name(copier, copy.file);
    return catalog_add_thread(copier->into, &copy);
}

struct location_id catalog_copy_location(struct catalog_copier *copier, struct location_id location)
{
    vector_extend(&copier->locations, (size_t)location.index + 1);
    uint32_t *known = &copier->locations.items[location.index];
    if (!*known)
        *known =
            1 + catalog_add_location(copier->into, catalog_location(copier->from, location)).index;
    return (struct location_id){*known - 1};
}

struct stack_id catalog_copy_stack(struct catalog_copier *copier, struct stack_id id)
{
    struct stack stack = catalog_stack(copier->from, id);
    copier->scratch.count = 0;
    vector_push(&copier->scratch, catalog_copy_location(copier, stack.own));
    for (size_t i = 0; stack.has_chain && i < stack.depth; i++)
        vector_push(&copier->scratch, catalog_copy_location(copier, stack.frames[i]));
    return catalog_add_stack(copier->into, copier->scratch.items, copier->scratch.count);
}

void catalog_copier_deinit(struct catalog_copier *copier)
{
    vector_deinit(&copier->locations);
    vector_deinit(&copier->scratch);
}

void catalog_forget(struct catalog *catalog,
                    void (*rescue)(void *context, struct catalog_copier *copier), void *context)
{
    struct catalog old = {.names = catalog->names,
                          .threads = catalog->threads,
                          .locations = catalog->locations,
                          .stacks = catalog->stacks};
    catalog->threads = catalog->locations = catalog->stacks = (struct interner){0};
    catalog->stack_bytes = 0;
    CLEANUP(catalog_copier_deinit) struct catalog_copier copier = {catalog, &old};
    if (rescue)
        rescue(context, &copier);
    drop_all_but_names(&old);
}
