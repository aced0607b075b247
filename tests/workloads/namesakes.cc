// Functions that share a short name, each of which spins for as long as the others.
#define NOINLINE __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))
#define SPIN(step) for (unsigned i = 0; i < 20000000; i++) sink = sink * step + i

static volatile unsigned sink;

NOINLINE void put(int) { SPIN(3); }
NOINLINE void put(double) { SPIN(5); }
NOINLINE void single(long) { SPIN(7); }

namespace {
struct Reader {
    INLINE void next() { SPIN(9); }
};
struct Writer {
    INLINE void next(const char *) { SPIN(11); }
    INLINE void next(int) const { SPIN(13); }
};
}

struct Shared {
    INLINE void add(int) { SPIN(15); }
    INLINE void add(char) { SPIN(17); }
};

template <class F> NOINLINE void run(F function) { function(); }

int main(int argc, char **argv)
{
    put(argc);
    put(argc * 1.5);
    single(argc);
    Reader().next();
    Writer().next(argv[0]);
    Writer().next(argc);
    Shared().add(argc);
    Shared().add('a');
    run([] { SPIN(19); });
    run([] { SPIN(21); });
}
