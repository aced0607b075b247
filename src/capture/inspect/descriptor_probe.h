/* What a descriptor of another process refers to. One thread at a time. */
#pragma once

#include <sys/types.h>

/* Its path, or a socket's protocol and ends, for the caller to free. NULL if it is not open. */
char *descriptor_name(pid_t tid, int fd);
/* Our own descriptor for a socket. -1 for any other kind of file, which closing might flush. */
int descriptor_borrow_socket(pid_t tid, int fd);
