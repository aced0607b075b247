/* The terminal's signal handlers beside those of a live session, in either order. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "image/mapped_file.h"
#include "tui/terminal_guard.h"
#include "unit.h"

#define FELL_THROUGH 42

static void fall_through(UNUSED int number)
{
    _exit(FELL_THROUGH);
}

static void read_cut_file(void)
{
    struct mapped_file file = {0};
    int fd = memfd_create("binary", MFD_CLOEXEC);
    if (write(fd, "x", 1) != 1 || !mapped_file_open_fd(&file, fd) || ftruncate(fd, 0) ||
        *(const volatile uint8_t *)file.bytes.data)
        _exit(1);
}

/* Takes a step for each letter, in a process of its own, and gives the exit status. */
static int status_after(const char *steps)
{
    pid_t child = fork();
    if (!child) {
        signal(SIGBUS, fall_through);
        for (; *steps; steps++) {
            if (*steps == 's')
                mapped_files_survive_truncation();
            else if (*steps == '(')
                terminal_guard_begin(open("/dev/null", O_WRONLY | O_CLOEXEC), "");
            else if (*steps == ')')
                terminal_guard_end();
            else if (*steps == 'r')
                read_cut_file();
            else
                raise(SIGBUS);
        }
        _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(a_session_survives_a_cut_file_in_and_after_a_view)
{
    assert_int_equal(status_after("s(r)r"), 0);
    assert_int_equal(status_after("(sr)r"), 0);
}

TEST(other_faults_reach_the_first_handler)
{
    static const char *const cases[] = {"(r", "()r", "s(!", "(s!", "(s)!", "s(s)!"};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_int_equal(status_after(cases[i]), FELL_THROUGH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_session_survives_a_cut_file_in_and_after_a_view),
        cmocka_unit_test(other_faults_reach_the_first_handler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
