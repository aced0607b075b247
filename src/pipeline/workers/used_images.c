#include "pipeline/workers/used_images.h"

#include "pipeline/workers/pipeline.h"

static void locate_sample(struct worker *worker, const struct sample *sample)
{
    worker_stack(worker, sample);
}

struct error *recording_list_images(struct recording *recording, bool only_hit, image_list *images)
{
    TRY(pipeline_run(recording, &(struct consumer){.sample = only_hit ? locate_sample : NULL}, 1));
    const struct catalog *catalog = recording->catalog;
    AUTO_TABLE u64_table hit = {0};
    for (uint32_t i = 0; i < catalog->locations.count; i++)
        u64_table_get(&hit, (uintptr_t)catalog_location(catalog, (struct location_id){i})->image);
    for (size_t i = 0; i < machine_image_count(recording->machine); i++) {
        struct image *image = machine_image(recording->machine, i);
        if (!only_hit || u64_table_find(&hit, (uintptr_t)image))
            vector_push(images, image);
    }
    return NULL;
}
