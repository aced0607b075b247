/* The latest mappings form a treap of disjoint pieces. A new mapping cuts out the pieces that it
 * covers and keeps them, as a treap that never changes again, under itself. So adding costs
 * O(log n) time and O(1) memory, and a question about the past descends through what came later. */
#include "machine/address_space.h"

#include "base/hash.h"

#define MOST_ANCESTORS 8

struct piece {
    uint64_t start, end, since;
    const struct mapping *mapping;
    struct piece *left, *right;
    const struct piece *under;
    /* The tallest piece under this one continues a pile. For the addresses in `jump_range`, `jump`
     * skips down that pile in the steps of a skew-binary list, so that a place that was mapped a
     * million times is still quick. */
    const struct piece *jump;
    struct interval jump_range;
    uint32_t height, priority;
};

static const struct piece *find_at_or_below(const struct piece *tree, uint64_t address)
{
    const struct piece *best = NULL;
    while (tree) {
        best = tree->start <= address ? tree : best;
        tree = tree->start <= address ? tree->right : tree->left;
    }
    return best;
}

static const struct piece *find_piece(const struct piece *tree, uint64_t address)
{
    const struct piece *piece = find_at_or_below(tree, address);
    return piece && address < piece->end ? piece : NULL;
}

/* In what follows, a tree that is `shared` stays as it is: a change goes to copies of its pieces.
 */
static struct piece *changeable(struct address_space *space, struct piece *piece, bool shared)
{
    return shared ? arena_copy(&space->arena, piece, sizeof *piece) : piece;
}

static struct piece *join(struct address_space *space, struct piece *low, struct piece *high,
                          bool shared)
{
    struct piece *root = NULL, **link = &root;
    while (low && high) {
        if (low->priority > high->priority) {
            *link = low = changeable(space, low, shared);
            link = &low->right;
            low = low->right;
        } else {
            *link = high = changeable(space, high, shared);
            link = &high->left;
            high = high->left;
        }
    }
    *link = low ? low : high;
    return root;
}

static struct piece *add_piece(struct address_space *space, struct piece piece)
{
    piece.left = piece.right = NULL;
    piece.priority = (uint32_t)hash_mix(hash_mix(space->id, space->arena.total), space->arena.left);
    return arena_copy(&space->arena, &piece, sizeof piece);
}

/* Parts the tree at `address`, cutting a piece that straddles it. Returns the high part. */
static struct piece *split(struct address_space *space, struct piece **tree, uint64_t address,
                           bool shared)
{
    struct piece *high = NULL, **high_link = &high, **low_link = tree, *last_low = NULL;
    for (struct piece *piece = *tree; piece;) {
        piece = changeable(space, piece, shared);
        if (piece->start < address) {
            last_low = *low_link = piece;
            low_link = &piece->right;
            piece = piece->right;
        } else {
            *high_link = piece;
            high_link = &piece->left;
            piece = piece->left;
        }
    }
    *low_link = *high_link = NULL;
    if (!last_low || last_low->end <= address)
        return high;
    struct piece *rest = add_piece(space, *last_low);
    rest->start = last_low->end = address;
    return join(space, rest, high, shared);
}

static bool same_mapping(const struct mapping *a, const struct mapping *b)
{
    return a->image == b->image && a->bias == b->bias && a->executable == b->executable;
}

/* A piece is covered only once, so these walks add up to the number of pieces. */
static const struct piece *find_tallest(const struct piece *tree, const struct piece *best)
{
    for (; tree; tree = tree->right)
        best = find_tallest(tree->left, !best || tree->height > best->height ? tree : best);
    return best;
}

static void put_on_pile(struct piece *piece, const struct piece *below)
{
    piece->height = below->height + 1;
    piece->jump = below;
    piece->jump_range = (struct interval){below->start, below->end};
    const struct piece *next = below->jump, *far = next ? next->jump : NULL;
    if (far && below->height - next->height == next->height - far->height) {
        piece->jump = far;
        interval_narrow(&piece->jump_range, below->jump_range);
        interval_narrow(&piece->jump_range, next->jump_range);
    }
}

/* A shared tree keeps no past. */
static void cover(struct address_space *space, struct piece **tree, struct piece piece, bool shared)
{
    struct piece *covered = split(space, tree, piece.start, shared);
    struct piece *high = split(space, &covered, piece.end, shared);
    if (covered && !shared) {
        piece.under = covered;
        put_on_pile(&piece, find_tallest(covered, NULL));
    }
    *tree = join(space, join(space, *tree, add_piece(space, piece), shared), high, shared);
}

void address_space_map(struct address_space *space, uint64_t start, uint64_t end, uint64_t moment,
                       const struct mapping *mapping)
{
    const struct piece *present = find_piece(space->pieces, start);
    if (start >= end || (present && present->end >= end && same_mapping(present->mapping, mapping)))
        return;
    struct piece piece = {start, end, moment, arena_copy(&space->arena, mapping, sizeof *mapping)};
    cover(space, &space->pieces, piece, false);
    if (space->ancestors == MOST_ANCESTORS)
        cover(space, &space->bequest, piece, true);
}

void address_space_inherit(struct address_space *space, const struct address_space *parent,
                           uint64_t moment)
{
    bool adds_step = parent->pieces && parent->ancestors < MOST_ANCESTORS;
    space->parent = adds_step ? parent : parent->parent;
    space->forked_at = adds_step ? moment : parent->forked_at;
    space->ancestors = parent->ancestors + adds_step;
    space->inherited = space->bequest = parent->bequest;
}

static const struct mapping *find_own(const struct address_space *space, uint64_t address,
                                      uint64_t moment, struct interval *valid)
{
    const struct piece *piece = find_piece(space->pieces, address);
    while (piece && piece->since > moment) {
        valid->until = MIN(valid->until, piece->since);
        bool far_enough = interval_holds(piece->jump_range, address) && piece->jump->since > moment;
        piece = far_enough ? piece->jump : find_piece(piece->under, address);
    }
    if (!piece)
        return NULL;
    valid->from = MAX(valid->from, piece->since);
    return piece->mapping;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address,
                                         uint64_t moment, struct interval *valid)
{
    const struct mapping *mapping = find_own(space, address, moment, valid);
    const struct piece *inherited = mapping ? NULL : find_piece(space->inherited, address);
    if (inherited)
        return inherited->mapping;
    for (struct interval fixed = INTERVAL_ALWAYS; !mapping && space->parent; space = space->parent)
        mapping = find_own(space->parent, address, space->forked_at, &fixed);
    return mapping;
}

const struct mapping *address_space_find_below(const struct address_space *space, uint64_t *address)
{
    const struct piece *best = space ? find_at_or_below(space->bequest, *address) : NULL;
    for (; space; space = space->parent) {
        const struct piece *piece = find_at_or_below(space->pieces, *address);
        if (piece && (!best || piece->start > best->start))
            best = piece;
    }
    if (!best || !best->start)
        return NULL;
    *address = best->start - 1;
    return best->mapping;
}

void address_space_deinit(struct address_space *space)
{
    arena_deinit(&space->arena);
    space->pieces = NULL;
}

#define GIGABYTE (UINT64_C(1) << 30)

/* No record says that a program is 32-bit, but its mappings do: its vDSO is just below 4 GB, and
 * all that lies higher is the first place of its stack, from before the kernel moved it. */
bool address_space_is_32_bit(const struct address_space *space)
{
    uint64_t below = UINT64_MAX;
    for (int tries = 0; space && tries < 2 && address_space_find_below(space, &below); tries++) {
        if (below < 4 * GIGABYTE)
            return below >= 2 * GIGABYTE;
    }
    return false;
}
