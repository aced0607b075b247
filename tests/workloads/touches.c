/* Takes a page fault in each page of one variable. */
#define PAGE 65536

static volatile char pages[8 * PAGE];

int main(void)
{
    for (unsigned at = 0; at < sizeof pages; at += PAGE)
        pages[at] = 1;
    return 0;
}
