/* Socket addresses come only from live captures, so they have this machine's layout. */
#include <arpa/inet.h>
#include <linux/netlink.h>
#include <netpacket/packet.h>
#include <sys/un.h>

#include "syscall/decode.h"
#include "syscall/tables.h"

union address {
    sa_family_t family;
    struct sockaddr_un local;
    struct sockaddr_in inet;
    struct sockaddr_in6 inet6;
    struct sockaddr_nl netlink;
    struct sockaddr_ll packet;
};

static void write_local(const union address *address, size_t size, struct output *output)
{
    const char *path = address->local.sun_path;
    size -= offsetof(struct sockaddr_un, sun_path);
    output_string(output, *path ? ", path: " : ", path: @");
    struct bytes name = *path ? (struct bytes){(const uint8_t *)path, strnlen(path, size)}
                              : (struct bytes){(const uint8_t *)path + 1, size - 1};
    syscall_decode_string(name, output);
}

static void write_port_and_host(int family, in_port_t port, const void *host, struct output *output)
{
    char text[INET6_ADDRSTRLEN];
    output_printf(output, ", port: %u, addr: %s", ntohs(port),
                  inet_ntop(family, host, text, sizeof text));
}

static void write_inet(const union address *address, UNUSED size_t size, struct output *output)
{
    write_port_and_host(AF_INET, address->inet.sin_port, &address->inet.sin_addr, output);
}

static void write_inet6(const union address *address, UNUSED size_t size, struct output *output)
{
    write_port_and_host(AF_INET6, address->inet6.sin6_port, &address->inet6.sin6_addr, output);
    if (address->inet6.sin6_scope_id)
        output_printf(output, ", scope_id: %u", address->inet6.sin6_scope_id);
}

static void write_netlink(const union address *address, UNUSED size_t size, struct output *output)
{
    output_printf(output, ", pid: %u, groups: %#x", address->netlink.nl_pid,
                  address->netlink.nl_groups);
}

static void write_packet(const union address *address, UNUSED size_t size, struct output *output)
{
    output_printf(output, ", protocol: %#x, ifindex: %d", ntohs(address->packet.sll_protocol),
                  address->packet.sll_ifindex);
}

static const struct {
    sa_family_t family;
    size_t shortest;
    void (*write)(const union address *address, size_t size, struct output *output);
} families[] = {
    {AF_UNIX, offsetof(struct sockaddr_un, sun_path) + 1, write_local},
    {AF_INET, offsetof(struct sockaddr_in, sin_zero), write_inet},
    {AF_INET6, offsetof(struct sockaddr_in6, sin6_scope_id), write_inet6},
    {AF_NETLINK, sizeof(struct sockaddr_nl), write_netlink},
    {AF_PACKET, offsetof(struct sockaddr_ll, sll_hatype), write_packet},
};

void syscall_decode_sockaddr(struct bytes bytes, struct output *output)
{
    union address address;
    size_t size = MIN(bytes.size, sizeof address.local);
    memset(&address, 0, sizeof address);
    memcpy(&address, bytes.data, size);
    output_string(output, "{ .family: ");
    syscall_decode_constants(CONSTANTS_FAMILY, ARCH_NATIVE, address.family, output);
    for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
        if (families[i].family == address.family && size >= families[i].shortest)
            families[i].write(&address, size, output);
    }
    output_string(output, " }");
}
