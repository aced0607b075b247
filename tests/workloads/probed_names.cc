// Overloads, a template and a base class, for probes by C++ name.
#define KEPT __attribute__((noinline))

namespace shop
{
struct Item {
    long price = 12;
};

struct Cart : Item {
    KEPT long add(int count)
    {
        return price * count;
    }
    KEPT long add(const char *name)
    {
        return price + *name;
    }
};

template <typename Number> KEPT Number twice(Number value)
{
    return value + value;
}
} // namespace shop

int main()
{
    shop::Cart cart;
    return cart.add(2) + cart.add("a") + shop::twice(1) + shop::twice(2L) == 0;
}
