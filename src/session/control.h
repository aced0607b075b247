/* Decides when a capture pauses, resumes and stops: by the clock (-D), and by the commands of
 * another program (--control). One thread at a time. */
#pragma once

#include "base/error.h"

#define MOST_TURNS 64

/* A zeroed one never pauses. */
struct control_options {
    const char *channel; /* "fifo:CTL[,ACK]" or "fd:CTL[,ACK]"; or NULL */
    bool starts_paused;
    /* Since the start: when to resume and to pause, in turn. */
    uint64_t turns_ns[MOST_TURNS];
    size_t turn_count;
};

/* The value of -D: milliseconds, -1, or ranges such as 10-20,30-40. */
MUST_CHECK struct error *control_parse_delay(struct control_options *options, const char *text);

enum control_command {
    CONTROL_NONE,
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_PING,
    CONTROL_SNAPSHOT,
    CONTROL_STOP,
    CONTROL_UNKNOWN,
};

struct control_channel {
    int wake_fd;    /* readable when a command has come, or `other_fd` is */
    char line[128]; /* the latest command, as it was sent */

    int commands, acks, poller; /* each -1 if there is none */
    size_t length;
    bool saw_stop;
};

/* `text` may be NULL, for a channel on which nothing comes. Call control_channel_deinit even after
 * an error. */
MUST_CHECK struct error *control_channel_open(struct control_channel *channel, const char *text,
                                              int other_fd);
/* Never waits. */
enum control_command control_channel_read(struct control_channel *channel);
void control_channel_acknowledge(const struct control_channel *channel);
void control_channel_deinit(struct control_channel *channel);
