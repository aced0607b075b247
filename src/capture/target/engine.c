#include "capture/target/engine.h"

#include <poll.h>

#include "base/parallel.h"

void engine_sleep(int wake_fd, uint64_t timeout_ns)
{
    struct timespec timeout = timespec_of(timeout_ns);
    ppoll(&(struct pollfd){.fd = wake_fd, .events = POLLIN}, 1, &timeout, NULL);
}
