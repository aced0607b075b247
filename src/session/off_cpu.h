/* Turns context switches into samples of the time that threads spent off the CPU. It is fed records
 * in time order. One thread. */
#pragma once

#include "base/output.h"
#include "event/side_record.h"

struct absence {
    uint64_t key; /* the tid */
    int32_t pid;
    uint32_t cpu;
    uint64_t since, woken; /* 0 while it runs, and until it is woken */
    bool preempted;
    bool assumed; /* it existed at the start and has not been seen to run */
    /* Where it stopped, from the sample of its latest switch. */
    uint16_t misc;
    uint64_t ip;
    VECTOR(uint8_t) chain;
};

struct off_cpu {
    /* The event that the samples belong to, as the file has it, and one of its ids. */
    struct perf_event_attr attr;
    uint64_t id;
    /* Threads that already existed are taken to be blocked from this time on; 0 for none. */
    uint64_t attached;
    TABLE(struct absence) threads;
    uint64_t runnable_time, unseen_wakeups;
};

/* The sample of a switch, with its chain unwound. */
void off_cpu_note_switch(struct off_cpu *state, const struct sample *sample);
void off_cpu_note_running(struct off_cpu *state, int32_t tid);
void off_cpu_note_wakeup(struct off_cpu *state, int32_t tid, uint64_t time);
/* These append the samples of the absences that they end. */
void off_cpu_note_record(struct off_cpu *state, const struct side_record *side,
                         struct output *samples);
void off_cpu_finish(struct off_cpu *state, uint64_t time, struct output *samples);
void off_cpu_deinit(struct off_cpu *state);
