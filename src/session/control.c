#include "session/control.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/destination.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/parse.h"

#define LONGEST_DELAY_MS UINT32_MAX
#define LONGEST_FAREWELL NS_PER_SECOND
/* So that a flood without line ends does not keep the rings from being drained. */
#define MOST_BYTES_AT_ONCE 1024

static const char *const command_names[] = {
    [CONTROL_NONE] = "",     [CONTROL_ENABLE] = "enable",     [CONTROL_DISABLE] = "disable",
    [CONTROL_PING] = "ping", [CONTROL_SNAPSHOT] = "snapshot", [CONTROL_STOP] = "stop"};

static bool add_turn(struct control_options *options, const char *text)
{
    uint64_t ms;
    size_t count = options->turn_count;
    if (!parse_unsigned(text, &ms) || ms > LONGEST_DELAY_MS || count == MOST_TURNS ||
        (count && ms * NS_PER_MS <= options->turns_ns[count - 1]))
        return false;
    options->turns_ns[options->turn_count++] = ms * NS_PER_MS;
    return true;
}

static bool add_ranges(struct control_options *options, const char *text)
{
    CLEANUP(string_list_deinit) string_list ranges = {0};
    string_list_split(&ranges, text, ",");
    vector_for_each (range, &ranges) {
        char *end = *range, *start = strsep(&end, "-");
        if (!end || !add_turn(options, start) || !add_turn(options, end))
            return false;
    }
    return ranges.count;
}

struct error *control_parse_delay(struct control_options *options, const char *text)
{
    options->turn_count = 0;
    if (strcmp(text, "-1") != 0 && !add_turn(options, text) && !add_ranges(options, text))
        return error_usage("'%s' is not -1, milliseconds up to 49 days, or at most %d rising "
                           "ranges of them such as 10-20,30-40",
                           text, MOST_TURNS / 2);
    options->starts_paused = !options->turn_count || options->turns_ns[0];
    return NULL;
}

/* Opened both ways, it needs no peer yet, and outlasts each one. */
static struct error *open_fifo(const char *path, int *fd)
{
    AUTO_FREE char *resolved = NULL;
    TRY(path_resolve_trusted(path, &resolved));
    AUTO_CLOSE int place = open(resolved, O_PATH | O_CLOEXEC);
    struct stat status;
    if (place < 0 || fstat(place, &status))
        return error_advise(error_system(errno, "cannot open %s", path), "make it with mkfifo");
    if (!S_ISFIFO(status.st_mode))
        return error_create("%s is not a FIFO; make one with mkfifo", path);
    AUTO_FREE char *same = xasprintf("/proc/self/fd/%d", place);
    *fd = open(same, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return *fd < 0 ? error_system(errno, "cannot open %s", path) : NULL;
}

/* The command inherits the original. One that is close-on-exec is stint's own, and was not given.
 */
static struct error *copy_descriptor(const char *text, int wrong_mode, int *fd)
{
    uint64_t number;
    if (!parse_unsigned(text, &number) || number > INT32_MAX || fcntl((int)number, F_GETFD))
        return error_usage("'%s' is not an open descriptor", text);
    if ((fcntl((int)number, F_GETFL) & O_ACCMODE) == wrong_mode)
        return error_usage("descriptor %s is not open for %s", text,
                           wrong_mode == O_RDONLY ? "writing" : "reading");
    *fd = fcntl((int)number, F_DUPFD_CLOEXEC, 3);
    return *fd < 0 ? error_system(errno, "cannot use descriptor %s", text) : NULL;
}

static struct error *open_ends(struct control_channel *channel, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    char *acks = copy, *kind = strsep(&acks, ":"), *commands = strsep(&acks, ",");
    bool is_fifo = !strcmp(kind, "fifo");
    if (!commands || !*commands || (!is_fifo && strcmp(kind, "fd") != 0))
        return error_usage("'%s' is neither fifo:CTL[,ACK] nor fd:CTL[,ACK]", text);
    if (acks && !strcmp(acks, commands) && is_fifo)
        return error_usage("commands and answers need a FIFO each");
    TRY(is_fifo ? open_fifo(commands, &channel->commands)
                : copy_descriptor(commands, O_WRONLY, &channel->commands));
    if (!acks || !*acks)
        return NULL;
    return is_fifo ? open_fifo(acks, &channel->acks)
                   : copy_descriptor(acks, O_RDONLY, &channel->acks);
}

static bool watch(const struct control_channel *channel, int fd)
{
    return !epoll_ctl(channel->poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

struct error *control_channel_open(struct control_channel *channel, const char *text, int other_fd)
{
    *channel =
        (struct control_channel){.wake_fd = other_fd, .commands = -1, .acks = -1, .poller = -1};
    if (!text)
        return NULL;
    struct error *error = open_ends(channel, text);
    if (error)
        return error_wrap(error, "--control");
    channel->wake_fd = channel->poller = epoll_create1(EPOLL_CLOEXEC);
    if (channel->poller < 0 || !watch(channel, other_fd) || !watch(channel, channel->commands))
        return errno == EPERM
                   ? error_usage(
                         "--control: the commands must come from a pipe, a FIFO or a socket")
                   : error_system(errno, "--control: cannot wait for commands");
    return NULL;
}

static bool is_ready(int fd, short event)
{
    return fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = event}, 1, 0) > 0;
}

static bool read_byte(struct control_channel *channel, char *byte)
{
    if (!is_ready(channel->commands, POLLIN))
        return false;
    ssize_t count = read(channel->commands, byte, 1);
    if (count <= 0 && !(count && errno == EAGAIN)) {
        epoll_ctl(channel->poller, EPOLL_CTL_DEL, channel->commands, NULL);
        closep(&channel->commands);
    }
    return count > 0;
}

static enum control_command recognise(struct control_channel *channel)
{
    size_t length = channel->length;
    while (length && isspace((unsigned char)channel->line[length - 1]))
        length--;
    for (size_t i = 0; i < ARRAY_SIZE(command_names); i++) {
        if (strlen(command_names[i]) == length && !memcmp(channel->line, command_names[i], length))
            return (enum control_command)i;
    }
    return CONTROL_UNKNOWN;
}

static enum control_command take_line(struct control_channel *channel)
{
    enum control_command command = recognise(channel);
    channel->line[channel->length] = '\0';
    channel->length = 0;
    channel->saw_stop |= command == CONTROL_STOP;
    return command;
}

/* Programs end a command with a newline, a zero byte, both or neither. */
enum control_command control_channel_read(struct control_channel *channel)
{
    for (size_t count = 0; count < MOST_BYTES_AT_ONCE; count++) {
        char byte;
        if (!read_byte(channel, &byte))
            return recognise(channel) == CONTROL_UNKNOWN ? CONTROL_NONE : take_line(channel);
        if (byte && byte != '\n' && channel->length < sizeof channel->line - 1)
            channel->line[channel->length++] = byte;
        else if ((!byte || byte == '\n') && channel->length)
            return take_line(channel);
    }
    return CONTROL_NONE;
}

/* Programs that were written for perf read the zero byte too. */
void control_channel_acknowledge(const struct control_channel *channel)
{
    if (is_ready(channel->acks, POLLOUT))
        write_fully(channel->acks, "ack\n", sizeof "ack\n");
}

/* A FIFO forgets its contents with its last opener, and a script opens it only after sending. */
static void let_last_answer_be_read(const struct control_channel *channel)
{
    uint64_t deadline = monotonic_ns() + LONGEST_FAREWELL;
    for (int unread;
         !ioctl(channel->acks, FIONREAD, &unread) && unread && monotonic_ns() < deadline;)
        poll(NULL, 0, 2);
}

void control_channel_deinit(struct control_channel *channel)
{
    if (channel->saw_stop)
        let_last_answer_be_read(channel);
    closep(&channel->commands);
    closep(&channel->acks);
    closep(&channel->poller);
}
