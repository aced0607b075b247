#include "image/mapped_file.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"

#define UNSIZED_FILE_LIMIT ((size_t)256 << 20)

bool mapped_file_open_fd(struct mapped_file *file, int fd)
{
    struct stat status;
    if (fstat(fd, &status))
        return false;
    size_t size = (size_t)status.st_size;
    if (size) {
        void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data != MAP_FAILED) {
            *file = (struct mapped_file){{data, size}, CONTENTS_MAPPED};
            return true;
        }
    }
    /* The files of /proc claim to be empty, and those of /sys cannot be mapped. */
    char *text;
    if (size > UNSIZED_FILE_LIMIT ||
        error_discard(file_read_fd(fd, "file", UNSIZED_FILE_LIMIT, &text, &size)))
        return false;
    *file = (struct mapped_file){{(uint8_t *)text, size}, CONTENTS_ALLOCATED};
    return true;
}

bool mapped_file_open(struct mapped_file *file, const char *path)
{
    AUTO_CLOSE int fd = file_open_regular(path);
    return fd >= 0 && mapped_file_open_fd(file, fd);
}

void mapped_file_deinit(struct mapped_file *file)
{
    if (file->ownership == CONTENTS_MAPPED)
        munmap((void *)file->bytes.data, file->bytes.size);
    else if (file->ownership == CONTENTS_ALLOCATED)
        free((void *)file->bytes.data);
    *file = (struct mapped_file){0};
}

static bool is_mapping(const struct mapped_file *file)
{
    return file->ownership == CONTENTS_MAPPED || file->ownership == CONTENTS_BORROWED_MAPPING;
}

struct mapped_file mapped_file_borrow(const struct mapped_file *file)
{
    return (struct mapped_file){file->bytes,
                                is_mapping(file) ? CONTENTS_BORROWED_MAPPING : CONTENTS_BORROWED};
}

void mapped_file_evict(const struct mapped_file *file, struct bytes part)
{
    size_t inside = (uintptr_t)part.data % (size_t)getpagesize();
    if (is_mapping(file))
        madvise((void *)(part.data - inside), part.size + inside, MADV_DONTNEED);
}

static struct sigaction earlier_action;
static atomic_bool survives;

bool mapped_files_mend(const siginfo_t *fault)
{
    if (!survives || fault->si_signo != SIGBUS || fault->si_code != BUS_ADRERR)
        return false;
    size_t size = (size_t)getpagesize();
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % size;
    return mmap(page, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
           MAP_FAILED;
}

static void mend_or_pass_on(int number, siginfo_t *fault, UNUSED void *context)
{
    if (mapped_files_mend(fault))
        return;
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

void mapped_files_survive_truncation(void)
{
    struct sigaction action = {.sa_sigaction = mend_or_pass_on, .sa_flags = SA_SIGINFO};
    if (!atomic_exchange(&survives, true))
        sigaction(SIGBUS, &action, &earlier_action);
}
