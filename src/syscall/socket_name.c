/* Names a socket by its protocol and its ends, in strace's form. */
#include <arpa/inet.h>

#include "syscall/decoder.h"

static void write_end(const struct socket_facts *socket, size_t end, struct output *output)
{
    char host[INET6_ADDRSTRLEN];
    inet_ntop(socket->family, socket->addresses[end], host, sizeof host);
    output_printf(output, socket->family == AF_INET6 ? "[%s]:%u" : "%s:%u", host,
                  ntohs(socket->ports[end]));
}

static void write_local(const struct socket_facts *socket, struct output *output)
{
    size_t size = MIN(socket->path_size, sizeof socket->path);
    if (socket->peer_inode)
        output_printf(output, "->%llu", socket->peer_inode);
    if (!size)
        return;
    bool is_abstract = !*socket->path;
    output_string(output, is_abstract ? ",@\"" : ",\"");
    output_bytes(output, socket->path + is_abstract,
                 strnlen(socket->path + is_abstract, size - is_abstract));
    output_char(output, '"');
}

void syscall_decode_socket(const struct socket_facts *socket, struct output *output)
{
    bool is_inet = socket->family == AF_INET || socket->family == AF_INET6;
    output_printf(output, "%.*s:[", (int)sizeof socket->name,
                  *socket->name ? socket->name : "socket");
    if (is_inet && socket->ports[0]) {
        write_end(socket, 0, output);
        if (socket->ports[1]) {
            output_string(output, "->");
            write_end(socket, 1, output);
        }
    } else if (socket->family == AF_NETLINK && socket->netlink_port) {
        syscall_decode_constants(CONSTANTS_NETLINK_PROTOCOL, ARCH_NATIVE, socket->protocol, output);
        output_printf(output, ":%u", socket->netlink_port);
    } else {
        output_unsigned(output, socket->inode, 0);
        write_local(socket, output);
    }
    output_char(output, ']');
}
