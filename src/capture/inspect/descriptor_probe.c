#include "capture/inspect/descriptor_probe.h"

#include <limits.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/parse.h"
#include "host/threads.h"
#include "syscall/decode.h"

#define LINK_SIZE 64
#define KEPT_SOCKETS 64

union address {
    struct sockaddr any;
    struct sockaddr_un local;
    struct sockaddr_in inet;
    struct sockaddr_in6 inet6;
    struct sockaddr_nl netlink;
};

static void format_link(pid_t tid, int fd, char link[LINK_SIZE])
{
    snprintf(link, LINK_SIZE, "/proc/%d/fd/%d", tid, fd);
}

/* Receiving a socket gives it the receiver's traffic class and priority, which only cgroups of
 * version 1 set. */
static bool shares_traffic_class(pid_t tid)
{
    static bool has_no_classes;
    AUTO_FREE char *own = has_no_classes ? NULL : file_read_text("/proc/self/cgroup");
    has_no_classes = !own || !strstr(own, "net_");
    AUTO_FREE char *its = has_no_classes ? NULL : file_read_text("/proc/%d/cgroup", tid);
    for (char *rest = its, *line; (line = strsep(&rest, "\n"));) {
        const char *same = strstr(own, line);
        if (strstr(line, "net_") && (!same || same[strlen(line)] != '\n'))
            return false;
    }
    return true;
}

int descriptor_borrow_socket(pid_t tid, int fd)
{
    char link[LINK_SIZE];
    format_link(tid, fd, link);
    struct stat wanted, got;
    if (stat(link, &wanted) || !S_ISSOCK(wanted.st_mode) || !shares_traffic_class(tid))
        return -1;
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, tid, 0);
    if (process < 0)
        process = (int)syscall(SYS_pidfd_open, thread_process(tid), 0);
    AUTO_CLOSE int socket = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    return !fstat(socket, &got) && got.st_ino == wanted.st_ino ? take_fd(&socket) : -1;
}

static void take_end(struct socket_facts *facts, size_t end, const union address *address,
                     socklen_t size)
{
    if (facts->family == AF_INET) {
        facts->ports[end] = address->inet.sin_port;
        memcpy(facts->addresses[end], &address->inet.sin_addr, sizeof address->inet.sin_addr);
    } else if (facts->family == AF_INET6) {
        facts->ports[end] = address->inet6.sin6_port;
        memcpy(facts->addresses[end], &address->inet6.sin6_addr, sizeof address->inet6.sin6_addr);
    } else if (facts->family == AF_NETLINK && !end) {
        facts->netlink_port = address->netlink.nl_pid;
    } else if (facts->family == AF_UNIX && !facts->path_size && size > sizeof(sa_family_t)) {
        facts->path_size = (uint32_t)MIN(size - sizeof(sa_family_t), sizeof facts->path);
        memcpy(facts->path, address->local.sun_path, facts->path_size);
    }
}

static void ask_socket(int socket, struct socket_facts *facts)
{
    union address own = {0}, peer = {0};
    socklen_t own_size = sizeof own, peer_size = sizeof peer;
    int protocol = 0;
    if (getsockname(socket, &own.any, &own_size))
        return;
    getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
    facts->family = own.any.sa_family;
    facts->protocol = (uint16_t)protocol;
    take_end(facts, 0, &own, own_size);
    /* SO_PEERNAME also knows the peer of a connection that is being made, or has ended. */
    if (!getpeername(socket, &peer.any, &peer_size) ||
        (facts->family != AF_UNIX &&
         !getsockopt(socket, SOL_SOCKET, SO_PEERNAME, &peer, &own_size)))
        take_end(facts, 1, &peer, peer_size);
}

/* The kernel answers only for our own network namespace. */
static void ask_for_local_peer(struct socket_facts *facts)
{
    struct {
        struct nlmsghdr head;
        struct unix_diag_req body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                 {.sdiag_family = AF_UNIX,
                  .udiag_ino = (uint32_t)facts->inode,
                  .udiag_show = UDIAG_SHOW_PEER | UDIAG_SHOW_NAME,
                  .udiag_cookie = {UINT32_MAX, UINT32_MAX}}};
    struct {
        struct nlmsghdr head;
        struct unix_diag_msg body;
        struct rtattr attributes[64];
    } answer;
    AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (send(kernel, &request, sizeof request, 0) < 0)
        return;
    ssize_t left = recv(kernel, &answer, sizeof answer, MSG_DONTWAIT) -
                   (ssize_t)(sizeof answer - sizeof answer.attributes);
    if (left < 0 || answer.head.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return;
    for (struct rtattr *each = answer.attributes; RTA_OK(each, left); each = RTA_NEXT(each, left)) {
        if (each->rta_type == UNIX_DIAG_PEER) {
            facts->peer_inode = *(const uint32_t *)RTA_DATA(each);
        } else if (each->rta_type == UNIX_DIAG_NAME) {
            facts->path_size = (uint32_t)MIN(RTA_PAYLOAD(each), sizeof facts->path);
            memcpy(facts->path, RTA_DATA(each), facts->path_size);
        }
    }
}

/* "0100007F:0050": words of the address as they lie in memory, and the port. */
static void parse_end(const char *text, size_t end, struct socket_facts *facts)
{
    size_t words = MIN(strcspn(text, ":") / 8, 4);
    for (size_t i = 0; i < words; i++) {
        AUTO_FREE char *digits = xstrndup(text + 8 * i, 8);
        memcpy(facts->addresses[end] + 4 * i, &(uint32_t){(uint32_t)strtoul(digits, NULL, 16)}, 4);
    }
    facts->family = words == 1 ? AF_INET : AF_INET6;
    facts->ports[end] = htons((uint16_t)strtoul(text + 8 * words + 1, NULL, 16));
}

static void search_table(pid_t tid, const char *table, struct socket_facts *facts)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/net/%s", tid, table);
    AUTO_FREE char *wanted = xasprintf("%llu", facts->inode);
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    char line[256], own[48] = "", peer[48] = "", inode[24];
    while (file && fgets(line, sizeof line, file)) {
        if (sscanf(line, "%*s %46s %46s %*s %*s %*s %*s %*s %*s %23s", own, peer, inode) == 3 &&
            !strcmp(inode, wanted)) {
            parse_end(own, 0, facts);
            parse_end(peer, 1, facts);
            return;
        }
    }
}

/* For a socket that cannot be borrowed, as in most containers. Reading the table of TCP takes
 * milliseconds, so its answers are kept: a socket that is in it keeps its ends. */
static void search_tables(pid_t tid, struct socket_facts *facts)
{
    static const char *const tables[][2] = {
        {"TCP", "tcp"}, {"TCPv6", "tcp6"}, {"UDP", "udp"}, {"UDPv6", "udp6"}};
    static struct socket_facts kept[KEPT_SOCKETS];
    struct socket_facts *known = &kept[facts->inode % KEPT_SOCKETS];
    if (known->inode == facts->inode) {
        *facts = *known;
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        if (!strcmp(facts->name, tables[i][0]))
            search_table(tid, tables[i][1], facts);
    }
    if (facts->family && after_prefix(facts->name, "TCP"))
        *known = *facts;
}

static char *socket_name(pid_t tid, int fd, const char *link, uint64_t inode)
{
    struct socket_facts facts = {.inode = inode};
    getxattr(link, "system.sockprotoname", facts.name, sizeof facts.name - 1);
    AUTO_CLOSE int socket = descriptor_borrow_socket(tid, fd);
    if (socket >= 0)
        ask_socket(socket, &facts);
    else
        search_tables(tid, &facts);
    if (after_prefix(facts.name, "UNIX"))
        ask_for_local_peer(&facts);
    struct output name = OUTPUT_MEMORY;
    syscall_decode_socket(&facts, &name);
    return output_take_string(&name);
}

char *descriptor_name(pid_t tid, int fd)
{
    char link[LINK_SIZE], target[PATH_MAX + 1];
    format_link(tid, fd, link);
    ssize_t length = fd < 0 ? -1 : readlink(link, target, PATH_MAX);
    if (length < 0)
        return NULL;
    target[length] = '\0';
    const char *inode = after_prefix(target, "socket:[");
    return inode ? socket_name(tid, fd, link, strtoull(inode, NULL, 10)) : xstrdup(target);
}
