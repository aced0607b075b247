/* Loads a slow BPF program as a socket's filter, prints a line, and runs it until it is killed. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STEPS 2000

int main(void)
{
    static struct bpf_insn code[STEPS + 2];
    static union bpf_attr attr = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
                                  .insn_cnt = STEPS + 2,
                                  .prog_name = "slow_filter"};
    code[0] = (struct bpf_insn){.code = BPF_LDX | BPF_W | BPF_MEM, .src_reg = BPF_REG_1};
    for (int i = 1; i < STEPS; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
    code[STEPS].code = BPF_ALU64 | BPF_MOV | BPF_K;
    code[STEPS + 1].code = BPF_JMP | BPF_EXIT;
    attr.insns = (uintptr_t)code;
    attr.license = (uintptr_t) "GPL";
    int filter = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr), ends[2];
    if (filter < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) ||
        setsockopt(ends[1], SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof filter))
        return 1;
    puts("ready");
    fflush(stdout);
    while (write(ends[0], "", 1) == 1)
        continue;
    return 1;
}
