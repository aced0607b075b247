#include "export/push/store.h"

static const struct store_kind *const kinds[] = {
#define STORE(name) &name##_store,
#include "export/push/stores.def"
#undef STORE
};

struct error *profile_store_open(struct profile_store *store, const char *address,
                                 const struct http_options *http)
{
    *store = (struct profile_store){0};
    TRY(store_address_parse(&store->address, address));
    CLEANUP(string_list_deinit) string_list names = {0};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        string_list_add(&names, kinds[i]->name);
        if (!strcmp(kinds[i]->name, store->address.kind))
            store->kind = kinds[i];
    }
    if (store->kind)
        return http_client_create(http, &store->http);
    AUTO_FREE char *known = string_list_join(&names, " or ");
    return error_usage("'%s' is not a kind of store; use %s", store->address.kind, known);
}

void profile_store_deinit(struct profile_store *store)
{
    http_client_destroyp(&store->http);
    store_address_deinit(&store->address);
}
