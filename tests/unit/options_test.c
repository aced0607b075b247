#include "cli/options/command.h"
#include "unit.h"

struct settings {
    bool quiet;
    enum choice children;
    uint64_t count;
    string_list sort;
    const char *graph;
};

#define FIELD(name) offsetof(struct settings, name)

static const struct option options[] = {
    {OPTION_FLAG, 'q', "quiet", NULL, FIELD(quiet), "", .config = "test.quiet"},
    {OPTION_SWITCH, 0, "children", NULL, FIELD(children), "", .config = "test.children"},
    {OPTION_UNSIGNED, 'c', "count", "N", FIELD(count), "", .config = "test.count"},
    {OPTION_WORDS, 's', "sort", "KEYS", FIELD(sort), "", .config = "test.sort_order"},
    {OPTION_WORDS, 0, "order", "KEYS", FIELD(sort)},
    {OPTION_STRING, 'g', "graph", "MODE", FIELD(graph), "", .implied = "usual"},
    {0},
};

static const struct command command = {
    .name = "test",
    .groups = (const struct option_group[]){{"Options", options, 0}, {0}},
    .refused = (const struct refused_option[]){{'b', "branch", "use -g"}, {0}},
    .operands = OPERANDS_WORKLOAD,
};

static struct config_entry entries[] = {
    {"test.count", "1"},   {"test.quiet", "yes"},           {"test.children", "false"},
    {"test.count", "100"}, {"test.sort-order", "comm,dso"},
};
static const struct configuration configured = {.entries = {entries, ARRAY_SIZE(entries)}};

/* Describes the outcome of parsing `line`, or gives the error's message. */
static char *outcome(const struct configuration *configuration, const char *line)
{
    CLEANUP(string_list_deinit) string_list words = {0};
    string_list_split(&words, line, " ");
    int argc = (int)words.count;
    vector_push(&words, NULL);
    AUTO_FREE char **argv = xmemdup(words.items, words.count * sizeof *argv);
    struct settings settings = {0};
    bool wants_help = false;
    CLEANUP(error_destroyp)
    struct error *error =
        options_parse(&command, configuration, &settings, &argc, argv, &wants_help);
    AUTO_FREE char *sort = string_list_join(&settings.sort, "+");
    options_deinit(&command, &settings);
    if (error)
        return xstrdup(error->message);
    return xasprintf("q%d children%d c%" PRIu64 " s=%s g=%s rest%d", settings.quiet,
                     settings.children, settings.count, sort, settings.graph ? settings.graph : "",
                     argc);
}

static void check(const struct configuration *configuration, const char *line, const char *expected)
{
    AUTO_FREE char *found = outcome(configuration, line);
    assert_string_equal(found, expected);
}

TEST(flags_have_perfs_syntax)
{
    check(NULL, "-qc5 -sa,b --sort c -g ls -q", "q1 children0 c5 s=a+b+c g=usual rest2");
    check(NULL, "--no-chil --cou=0x10 --graph=x -- -q", "q0 children2 c16 s= g=x rest1");
}

TEST(mistakes_are_named)
{
    check(NULL, "-c x", "-c: 'x' is not a whole number");
    check(NULL, "--count", "--count needs a value: N");
    check(NULL, "--quiet=1", "--quiet takes no value");
    check(NULL, "--cuont 1", "unknown option --cuont; did you mean '--count'?");
    check(NULL, "-qb", "perf's -b (--branch) is not in stint; use -g");
}

TEST(the_last_configured_value_is_the_default)
{
    check(&configured, "", "q1 children2 c100 s=comm+dso g= rest0");
}

TEST(flags_win_and_replace_configured_lists)
{
    check(&configured, "--no-quiet --children -c7 -s sym -s cpu",
          "q0 children1 c7 s=sym+cpu g= rest0");
    check(&configured, "--order sym", "q1 children2 c100 s=sym g= rest0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_have_perfs_syntax),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(the_last_configured_value_is_the_default),
        cmocka_unit_test(flags_win_and_replace_configured_lists),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
