// Functions with awkward names, each called 9 times, and one that throws.
#include <cstdio>
#include <stdexcept>

#define KEEP __attribute__((noipa))

static volatile long sink;

namespace {
KEEP void hidden() { sink++; }
}

struct Money {
    long cents;
    KEEP bool operator<(const Money &other) const { return cents < other.cents; }
    KEEP long operator/(long parts) const { return cents / parts; }
    KEEP long operator*(long times) const { return cents * times; }
    KEEP long operator*=(long times) { return cents *= times; }
    KEEP long operator()(long more) const { return cents + more; }
    KEEP long operator,(long more) const { return cents - more; }
    KEEP operator unsigned long() const { return cents; }
};

template <typename A, typename B> struct Pair {
    KEEP static void touch() { sink += sizeof(A) + sizeof(B); }
};

__attribute__((abi_tag("v2"))) KEEP void tagged() { sink++; }

// Throws 3 times.
KEEP int check(int n)
{
    if (n % 3 == 0)
        throw std::runtime_error("a multiple of 3");
    return n;
}

// Returns every time, 3 times from its handler.
KEEP int guard(int n)
{
    try {
        return check(n) + 1;
    } catch (const std::exception &) {
        return -1;
    }
}

int main()
{
    long sum = 0;
    for (int i = 0; i < 9; i++) {
        Money money{i};
        sum += guard(i) + (money < money) + money / 2L + money * 2L + money(1) + (money, 1L);
        sum += (money *= 2L) + static_cast<unsigned long>(money);
        hidden();
        tagged();
        Pair<int, unsigned char>::touch();
        [](int n) KEEP { sink += n; }(i);
    }
    printf("result %ld\n", sum);
}
