#include "probe/places.h"

#include <sys/utsname.h>

#include "base/file.h"
#include "base/suggest.h"
#include "probe/dwarf_scope.h"
#include "probe/search.h"

/* Before and after the kernel's release. */
static const char *const vmlinux_paths[][2] = {
    {"/usr/lib/debug/boot/vmlinux-", ""},
    {"/usr/lib/debug/lib/modules/", "/vmlinux"},
    {"/lib/modules/", "/build/vmlinux"},
    {"/boot/vmlinux-", ""},
};

static struct probe_binary *open_running_vmlinux(void)
{
    struct utsname system;
    struct build_id running;
    if (uname(&system) || !build_id_of_running_kernel(&running))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(vmlinux_paths); i++) {
        AUTO_FREE char *path =
            xasprintf("%s%s%s", vmlinux_paths[i][0], system.release, vmlinux_paths[i][1]);
        CLEANUP(probe_binary_destroyp) struct probe_binary *binary = NULL;
        if (!error_discard(probe_binary_open(path, &binary)) &&
            build_id_equal(&binary->file->build_id, &running))
            return TAKE(binary);
    }
    return NULL;
}

/* As the kernel spells it: fs/nfs-acl.ko.xz is nfs_acl. */
static char *module_name(const char *typed)
{
    const char *base = path_base_name(typed);
    char *name = xstrndup(base, strcspn(base, "."));
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

struct error *probe_target_init(struct probe_target *target,
                                const struct probe_target_options *options)
{
    if (!!options->binary + !!options->module + !!options->vmlinux > 1)
        return error_usage("a probe has one target; give one of -x, -m and -k");
    target->is_kernel = !options->binary;
    target->no_inlines = options->no_inlines;
    if (options->binary) {
        AUTO_FREE char *path = search_binary(options->binary);
        return probe_binary_open(path, &target->binary);
    }
    if (options->vmlinux)
        return probe_binary_open(options->vmlinux, &target->binary);
    if (options->module)
        target->module = module_name(options->module);
    else
        target->binary = open_running_vmlinux();
    return NULL;
}

void probe_target_deinit(struct probe_target *target)
{
    probe_binary_destroy(target->binary);
    probe_functions_deinit(&target->all);
    kernel_types_destroyp(&target->types);
    free(target->module);
    free(target->types_module);
}

const char *probe_target_name(const struct probe_target *target)
{
    return !target->is_kernel ? target->binary->path
           : target->module   ? target->module
                              : "the kernel";
}

struct error *probe_target_functions(struct probe_target *target, const char *pattern,
                                     struct probe_functions *functions)
{
    if (target->is_kernel)
        return probe_functions_add_kernel(functions, target->module, pattern);
    probe_binary_functions(target->binary, pattern, functions);
    return NULL;
}

/* The function of `binary` that holds a link address, else NULL. */
static const struct probe_function *probe_target_function_at(struct probe_target *target,
                                                             uint64_t address)
{
    if (!target->all.list.count) {
        probe_binary_functions(target->binary, NULL, &target->all);
        probe_functions_select(&target->all, NULL);
    }
    return probe_functions_at(&target->all, address);
}

uint64_t probe_target_kernel_start(struct probe_target *target, bool as_linked)
{
    if (as_linked) {
        const struct elf_section *code = elf_section_named(target->binary->file, ".text");
        return code ? code->address : 0;
    }
    CLEANUP(probe_functions_deinit) struct probe_functions found = {0};
    if (!target->running_start &&
        !error_discard(probe_functions_add_kernel(&found, NULL, "_stext")) && found.list.count)
        target->running_start = found.list.items->address;
    return target->running_start;
}

static Dwarf *target_dwarf(struct probe_target *target)
{
    return target->binary ? probe_binary_dwarf(target->binary) : NULL;
}

static struct error *lacks_dwarf(const struct probe_target *target, const char *purpose)
{
    return error_create(
        "%s has no debug information for %s; %s", probe_target_name(target), purpose,
        target->module      ? "in a module, use FUNCTION or FUNCTION+OFFSET"
        : target->is_kernel ? "install the kernel's debug package, or give -k VMLINUX"
                            : "build it with -g, or install its debug package");
}

static struct error *unknown_function(struct probe_target *target, const char *name)
{
    CLEANUP(probe_functions_deinit) struct probe_functions all = {0};
    TRY(probe_target_functions(target, NULL, &all));
    if (target->module && !all.list.count)
        return error_create("the module %s is not loaded; load it first", target->module);
    struct suggestions suggestions = {name};
    vector_for_each (function, &all.list) {
        if (function->is_fragment && !strcmp(function->name, name))
            suggestions_offer(&suggestions, function->symbol);
        else
            suggestions_offer(&suggestions, function->name);
    }
    return suggestions_advise(
        &suggestions, error_create("%s has no function '%s'", probe_target_name(target), name), "",
        "it may be inlined or stripped, and 'stint probe --funcs' lists those that there are");
}

struct error *probe_target_instances(struct probe_target *target,
                                     const struct probe_definition *definition,
                                     instance_list *instances)
{
    Dwarf *dwarf = target_dwarf(target);
    if (!dwarf)
        return lacks_dwarf(target, "source lines");
    source_find_instances(dwarf, definition->function, definition->file, instances);
    if (instances->count)
        return NULL;
    if (!definition->file)
        return unknown_function(target, definition->function);
    return error_create("%s has no %s%s from a file named %s", probe_target_name(target),
                        definition->function ? "function " : "code",
                        definition->function ? definition->function : "", definition->file);
}

void probe_places_deinit(struct probe_places *places)
{
    vector_deinit(&places->list);
    probe_functions_deinit(&places->functions);
}

static void add_instance(struct probe_target *target, struct instance *instance, uint64_t address,
                         struct probe_places *places)
{
    const struct probe_function *function = probe_target_function_at(target, address);
    const char *name = dwarf_diename(&instance->die);
    if (function)
        vector_push(&places->list,
                    (struct probe_place){instance->inlined && name ? name : function->name,
                                         *function, address - function->address, .is_linked = true,
                                         .has_instance = true, .instance = *instance});
}

static struct error *find_lines(struct probe_target *target,
                                const struct probe_definition *definition,
                                struct probe_places *places)
{
    AUTO_VECTOR instance_list instances = {0};
    TRY(probe_target_instances(target, definition, &instances));
    vector_for_each (instance, &instances) {
        int64_t wanted = (int64_t)definition->line + (definition->function ? instance->line : 0);
        if (wanted < instance->line || (instance->inlined && target->no_inlines))
            continue;
        AUTO_VECTOR source_line_list lines = {0};
        source_instance_lines(instance, &lines);
        uint64_t address = wanted == instance->line ? instance->entry : 0;
        for (size_t i = 0; i < lines.count && !address; i++)
            address = lines.items[i].line == wanted ? lines.items[i].address : 0;
        if (address)
            add_instance(target, instance, address, places);
    }
    if (places->list.count)
        return NULL;
    return error_create("no statement begins at %s; --line numbers the lines that can be probed",
                        definition->point);
}

static struct error *find_symbols(struct probe_target *target,
                                  const struct probe_definition *definition,
                                  struct probe_places *places)
{
    TRY(probe_target_functions(target, definition->function, &places->functions));
    probe_functions_select(&places->functions, definition->function);
    vector_for_each (function, &places->functions.list) {
        if (function->is_indirect && probe_name_is_glob(definition->function))
            continue;
        if (function->is_indirect)
            return error_create("%s only chooses an implementation when the program starts; probe "
                                "that, which \"stint probe -x %s --funcs '*%s*'\" lists",
                                function->name, probe_target_name(target), function->name);
        if (function->size && definition->offset >= function->size)
            return error_create("%s is past the end of %s, which has %" PRIu64 " bytes",
                                definition->point, function->symbol, function->size);
        vector_push(&places->list, (struct probe_place){function->name, *function,
                                                        definition->offset, !target->is_kernel});
    }
    return NULL;
}

/* An inlined body has a start, but no return and no offsets of its own. */
static void add_instances(struct probe_target *target, const struct probe_definition *definition,
                          const instance_list *instances, bool only_inlined,
                          struct probe_places *places)
{
    bool with_inlined = !target->no_inlines && !definition->is_return && !definition->offset;
    vector_for_each (instance, instances) {
        const struct probe_function *function = probe_target_function_at(target, instance->entry);
        /* A fragment is described as its function, inlined into itself. */
        bool is_fragment =
            function && function->is_fragment && function->address == instance->entry;
        if (!is_fragment && (instance->inlined ? with_inlined : !only_inlined))
            add_instance(target, instance, instance->entry + definition->offset, places);
    }
}

static int compare_places(const void *left, const void *right)
{
    const struct probe_place *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    order =
        order ? order : COMPARE(a->function.address + a->offset, b->function.address + b->offset);
    return order ? order : COMPARE(a->has_instance, b->has_instance);
}

static void drop_repeats(struct probe_places *places)
{
    vector_sort(&places->list, compare_places);
    size_t kept = 0;
    vector_for_each (place, &places->list) {
        const struct probe_place *last = kept ? &places->list.items[kept - 1] : NULL;
        if (!last || last->offset != place->offset ||
            last->function.address != place->function.address ||
            strcmp(last->name, place->name) != 0)
            places->list.items[kept++] = *place;
    }
    places->list.count = kept;
}

struct error *probe_places_find(struct probe_target *target,
                                const struct probe_definition *definition,
                                struct probe_places *places)
{
    AUTO_VECTOR instance_list instances = {0};
    if (definition->has_line) {
        TRY(find_lines(target, definition, places));
    } else if (definition->file) {
        TRY(probe_target_instances(target, definition, &instances));
        add_instances(target, definition, &instances, false, places);
    } else {
        TRY(find_symbols(target, definition, places));
        if (!target->no_inlines && target_dwarf(target))
            source_find_instances(target_dwarf(target), definition->function, NULL, &instances);
        add_instances(target, definition, &instances, places->list.count, places);
    }
    drop_repeats(places);
    if (places->list.count)
        return NULL;
    if (instances.count)
        return error_create("%s is only inlined, so it has no return or offsets; probe its start "
                            "or its lines, or the function that calls it",
                            definition->function);
    return unknown_function(target, definition->function);
}

static bool scope_from_btf(struct probe_target *target, const struct probe_place *place,
                           bool at_return, struct scope *scope)
{
    const char *module = place->function.module;
    if (place->offset || place->function.is_copy || place->function.is_fragment)
        return false;
    if (!target->types_module || strcmp(target->types_module, module ? module : "") != 0) {
        kernel_types_destroyp(&target->types);
        free(target->types_module);
        target->types = kernel_types_load(module);
        target->types_module = xstrdup(module ? module : "");
    }
    return target->types && kernel_types_scope(target->types, place->name, at_return, scope);
}

struct error *probe_place_scope(struct probe_target *target, struct probe_place *place,
                                bool at_return, struct scope *scope)
{
    uint64_t address = place->function.address + place->offset;
    if (place->is_linked && !place->has_instance && target_dwarf(target))
        place->has_instance = source_instance_at(target_dwarf(target), address, &place->instance);
    if (place->has_instance) {
        if (!at_return && address == place->instance.entry)
            address = source_parameters_ready(&place->instance);
        place->offset = address - place->function.address;
        dwarf_scope_fill(&(struct scope_request){target->binary, &place->instance, address,
                                                 target->is_kernel, at_return},
                         scope);
        return NULL;
    }
    if (!target->is_kernel)
        return lacks_dwarf(target, "variables");
    if (scope_from_btf(target, place, at_return, scope))
        return NULL;
    return error_create("the kernel's BTF does not describe this place, as it has only the entries "
                        "of unspecialised functions; fetch $arg1 or a register instead");
}
