#include "probe/call_sites.h"

#include "base/parse.h"
#include "probe/call_fields.h"
#include "probe/code/exits.h"
#include "probe/code/golang.h"
#include "probe/code/registers.h"

#define FIELD_FLAGS "__flags"
#define FIELD_CONDITION "__when"
#define X86_CONDITIONS 16
#define MOST_SITES 8192

/* The even conditions of x86's jumps, as filters. Each odd one is the opposite of the one before.
 */
#define FLAG(mask) "(" FIELD_FLAGS " & " #mask ")"
#define LESS "((" FLAG(0x80) " && !" FLAG(0x800) ") || (!" FLAG(0x80) " && " FLAG(0x800) "))"
static const char *const conditions[X86_CONDITIONS / 2] = {
    FLAG(0x800), FLAG(0x1), FLAG(0x40), FLAG(0x41),
    FLAG(0x80),  FLAG(0x4), LESS,       "(" FLAG(0x40) " || " LESS ")",
};

struct call_site {
    struct probe_site site; /* with the user's arguments alone */
    const char *point;
    unsigned flags;        /* of enum call_site_flag */
    unsigned condition;    /* of a step; 0 for always */
    const char *frame;     /* the register that tells where the frame is */
    int64_t bias;          /* from that register to the stack pointer on entry */
    const char *goroutine; /* a register, or NULL */
};

struct planning {
    struct probe_plan *plan;
    struct probe_binary *binary;
    bool is_paired;
    VECTOR(struct call_site) sites;
};

static void planning_deinit(struct planning *planning)
{
    vector_deinit(&planning->sites);
}

/* An ordinary probe has no $retval, and at a tail call there is no result to fetch. */
static const char *with_result(struct planning *planning, const char *arguments, bool is_known)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    for (const char *found; (found = strstr(arguments, "$retval"));) {
        output_bytes(&text, arguments, (size_t)(found - arguments));
        output_string(&text,
                      is_known ? probe_register_of_result(planning->binary->file->machine) : "\\0");
        arguments = found + strlen("$retval");
    }
    output_string(&text, arguments);
    return arena_string(&planning->plan->sites.arena, output_as_string(&text));
}

static struct error *add_site(struct planning *planning, struct call_site call,
                              const struct step *step, bool only_if_taken)
{
    uint64_t offset;
    if (!probe_binary_offset(planning->binary, step->address, &offset))
        return error_create("the file does not hold 0x%" PRIx64, step->address);
    if (planning->sites.count == MOST_SITES)
        return error_create("that takes more than %d probes", MOST_SITES);
    if (step->refuses_probes)
        return error_create("the kernel cannot probe the instruction at 0x%" PRIx64, step->address);
    if (only_if_taken && step->flow == FLOW_BRANCH && !step->condition)
        return error_create("a probe cannot tell whether the jump at 0x%" PRIx64 " is taken",
                            step->address);
    call.site.place = arena_printf(&planning->plan->sites.arena, "0x%" PRIx64, offset);
    call.site.is_return = false;
    call.condition = only_if_taken ? step->condition : 0;
    call.flags |= step->is_emulated ? 0 : CALL_SITE_STEPPED;
    /* Copies of a function may share a part. */
    vector_for_each (other, &planning->sites) {
        if (!strcmp(other->site.place, call.site.place))
            return NULL;
    }
    vector_push(&planning->sites, call);
    return NULL;
}

static unsigned flags_of_exit(const struct function_exits *exits, const struct function_exit *exit)
{
    return (exit->kind == EXIT_TAIL_CALL ? CALL_SITE_TAIL_CALL : 0) |
           (exit->step.address == exits->entry.address ? CALL_SITE_INSTANT : 0);
}

static struct error *add_exits(struct planning *planning, struct call_site model,
                               const struct function_exits *exits)
{
    vector_for_each (exit, &exits->list) {
        if (exit->kind == EXIT_LOOP)
            continue;
        struct call_site call = model;
        call.flags |= flags_of_exit(exits, exit);
        call.site.arguments =
            with_result(planning, model.site.arguments, exit->kind == EXIT_RETURN);
        TRY(add_site(planning, call, &exit->step, true));
    }
    return NULL;
}

/* In code that is not optimised, parameters are read once the frame has been made. */
static struct error *find_late_frame(struct probe_binary *binary, const struct probe_origin *origin,
                                     struct call_site *call)
{
    unsigned base, first_base;
    int64_t offset, first_offset;
    if (!probe_binary_frame_address(binary, origin->start, &first_base, &first_offset) ||
        !probe_binary_frame_address(binary, origin->address, &base, &offset) ||
        !(call->frame = probe_register_of_dwarf(binary->file->machine, base)))
        return error_create("no unwind table says where its frame is at 0x%" PRIx64,
                            origin->address);
    call->bias = offset - first_offset;
    return NULL;
}

static struct error *add_entry(struct planning *planning, struct call_site model,
                               const struct function_exits *exits)
{
    struct call_site entry = model;
    vector_for_each (exit, &exits->list) {
        if (exit->step.address == exits->entry.address && exit->step.flow == FLOW_BRANCH)
            return error_create("its first instruction may or may not leave it");
        if (exit->step.address == exits->entry.address && exit->kind != EXIT_LOOP)
            entry.flags |= flags_of_exit(exits, exit);
    }
    TRY(add_site(planning, entry, &exits->entry, false));
    model.flags |= CALL_SITE_LOOP;
    vector_for_each (exit, &exits->list) {
        if (exit->kind == EXIT_LOOP)
            TRY(add_site(planning, model, &exit->step, true));
    }
    return NULL;
}

static struct error *add_function(struct planning *planning, struct call_site model,
                                  const struct probe_origin *origin)
{
    if (planning->is_paired && golang_has_function_at(planning->binary, origin->start) &&
        !(model.goroutine = golang_goroutine_register(planning->binary, origin->start)))
        return error_create("no register holds its goroutine, as one does in 64-bit code that Go "
                            "1.17 or later compiled");
    if (origin->address != origin->start)
        TRY(find_late_frame(planning->binary, origin, &model));
    CLEANUP(function_exits_deinit) struct function_exits exits = {0};
    TRY(function_exits_find(planning->binary, origin->start, origin->address, &exits));
    return model.site.is_return ? add_exits(planning, model, &exits)
                                : add_entry(planning, model, &exits);
}

static struct error *refuse(const struct planning *planning, const char *point, struct error *cause)
{
    const char *path = planning->binary->path;
    int length = (int)(strstr(point, "%return") ? strstr(point, "%return") - point : INT16_MAX);
    cause = error_wrap(cause, "cannot follow the calls of %.*s", length, point);
    if (golang_built(planning->binary->file))
        return error_advise(cause, "time a function that calls it");
    return error_advise(cause,
                        "time a function that calls it, or if the program throws no exception and "
                        "switches no stack, record the two events of \"stint probe -x %s -a '%.*s' "
                        "-a '%.*s%%return'\"",
                        path, length, point, length, point);
}

/* What any site needs, all must have. */
struct needs {
    bool tail_call, bias, goroutine;
    unsigned conditions; /* a bit for each */
};

static struct needs needs_of(const struct planning *planning)
{
    struct needs needs = {0};
    vector_for_each (call, &planning->sites) {
        needs.tail_call |=
            call->flags & CALL_SITE_TAIL_CALL && planning->plan->sites.list.items->is_return;
        needs.bias |= call->bias != 0;
        needs.goroutine |= call->goroutine != NULL;
        needs.conditions |= call->condition ? 1u << call->condition : 0;
    }
    return needs;
}

static void write_frame(const struct call_site *call, struct needs needs, struct output *text)
{
    output_printf(text, " " CALL_FIELD_SITE "=\\%u:x8 " CALL_FIELD_FRAME "=%s:x64", call->flags,
                  call->frame);
    if (needs.bias)
        output_printf(text, " " CALL_FIELD_BIAS "=\\%" PRId64 ":s32", call->bias);
    if (call->goroutine)
        output_printf(text, " " CALL_FIELD_GOROUTINE "=%s:x64 " CALL_FIELD_STACK_TOP "=+%d(%s):x64",
                      call->goroutine, GOROUTINE_STACK_TOP, call->goroutine);
    else if (needs.goroutine)
        output_string(text, " " CALL_FIELD_GOROUTINE "=\\0:x64 " CALL_FIELD_STACK_TOP "=\\0:x64");
}

static const char *arguments_of(const struct planning *planning, const struct call_site *call,
                                struct needs needs)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    output_string(&text, call->site.arguments);
    if (needs.tail_call)
        output_printf(&text, " " CALL_FIELD_TAIL_CALL "=\\%d:u8",
                      !!(call->flags & CALL_SITE_TAIL_CALL));
    if (planning->is_paired)
        write_frame(call, needs, &text);
    if (needs.conditions)
        output_printf(&text, " " FIELD_CONDITION "=\\%u:u8 " FIELD_FLAGS "=%%flags:x16",
                      call->condition);
    const char *arguments = output_as_string(&text);
    return arena_string(&planning->plan->sites.arena, arguments + (*arguments == ' '));
}

static char *filter_of(unsigned used)
{
    struct output text = OUTPUT_MEMORY;
    output_string(&text, FIELD_CONDITION " == 0");
    for (unsigned code = 0; code < X86_CONDITIONS; code++) {
        if (used >> (code + 1) & 1)
            output_printf(&text, " || (" FIELD_CONDITION " == %u && %s%s)", code + 1,
                          code & 1 ? "!" : "", conditions[code / 2]);
    }
    return output_take_string(&text);
}

static void replace_sites(struct planning *planning, char **filter)
{
    struct probe_plan *plan = planning->plan;
    struct needs needs = needs_of(planning);
    if (needs.conditions)
        *filter = filter_of(needs.conditions);
    if (needs.tail_call && !planning->is_paired)
        warnings_add(plan->warnings, "tail-call",
                     "%s can end in a jump to another function; the event then fires before that "
                     "one runs, with " CALL_FIELD_TAIL_CALL "=1 and 0 in place of the result",
                     plan->origins.items->point);
    plan->sites.list.count = plan->origins.count = 0;
    vector_for_each (call, &planning->sites) {
        struct probe_site site = call->site;
        site.arguments = arguments_of(planning, call, needs);
        vector_push(&plan->sites.list, site);
        vector_push(&plan->origins, (struct probe_origin){.point = call->point});
    }
}

/* A return probe in the kernel fires once the return address has left the stack. */
static int64_t kernel_bias(const struct probe_site *site)
{
    return site->is_return && ARCH_NATIVE != ARCH_ARM64 ? -(int64_t)sizeof(void *) : 0;
}

/* An entry without its exits needs no disassembler, and so does without what that would tell. */
static void check_lone_entries(struct probe_plan *plan)
{
    struct probe_binary *binary = plan->target->binary;
    for (size_t i = 0; i < plan->sites.list.count; i++) {
        const struct probe_origin *origin = &plan->origins.items[i];
        CLEANUP(function_exits_deinit) struct function_exits exits = {0};
        uint64_t offset;
        if (!origin->is_entry ||
            error_discard(function_exits_find(binary, origin->start, origin->address, &exits)) ||
            !probe_binary_offset(binary, exits.entry.address, &offset))
            continue;
        plan->sites.list.items[i].place = arena_printf(&plan->sites.arena, "0x%" PRIx64, offset);
        vector_for_each (exit, &exits.list) {
            if (exit->kind == EXIT_LOOP)
                warnings_add(plan->warnings, "loop",
                             "%s jumps back to its first instruction, where the probe fires each "
                             "time; uretprobe: and 'stint spans --func' count its calls",
                             origin->point);
        }
    }
}

static struct error *check_disassembler(const struct probe_plan *plan)
{
    CLEANUP(disassembler_destroyp) struct disassembler *disassembler = NULL;
    struct error *error =
        disassembler_create(elf_arch(plan->target->binary->file), true, &disassembler);
    return error ? error_wrap(error, "cannot find the exits of %s", plan->origins.items->point)
                 : NULL;
}

struct error *call_sites_plan(struct probe_plan *plan, bool is_paired, char **filter)
{
    bool in_kernel = plan->target->is_kernel;
    if (!is_paired && (in_kernel || !plan->sites.list.items->is_return)) {
        if (!in_kernel)
            check_lone_entries(plan);
        return NULL;
    }
    if (!in_kernel)
        TRY(check_disassembler(plan));
    CLEANUP(planning_deinit)
    struct planning planning = {
        .plan = plan, .binary = plan->target->binary, .is_paired = is_paired};
    for (size_t i = 0; i < plan->sites.list.count; i++) {
        const struct probe_origin *origin = &plan->origins.items[i];
        struct call_site call = {.site = plan->sites.list.items[i],
                                 .point = origin->point,
                                 .flags = plan->result_is_untyped ? CALL_SITE_UNTYPED : 0,
                                 .frame = "%sp"};
        call.bias = in_kernel ? kernel_bias(&call.site) : 0;
        struct error *error = in_kernel ? NULL : add_function(&planning, call, origin);
        if (error)
            return refuse(&planning, origin->point, error);
        if (in_kernel)
            vector_push(&planning.sites, call);
    }
    if (!planning.sites.count)
        return error_create("%s never fires, because the function has no return; probe its entry",
                            plan->origins.items->point);
    replace_sites(&planning, filter);
    return NULL;
}
