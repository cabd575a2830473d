/* A rule that adrnn-jax learned, in C99. It includes nothing and allocates nothing.

$rule

Bits start off, unless stated. All positions step at once, until a step changes nothing. */

#pragma GCC diagnostic ignored "-Wparentheses" /* && binds before || */

static const int SYMBOLS[] = {$symbols};
static const unsigned char START[] = {$start}; /* the first bits, by symbol */
static const int CLASSES[] = {$classes}; /* in the order in which they are tried */
enum { OUTSIDE = sizeof SYMBOLS / sizeof *SYMBOLS, BITS = $count, SWEEPS = $sweeps, ONE_LABEL = $one_label };

typedef struct { const unsigned char *symbols, *bits; long height, width; } Grid;

#define inside(down, right) \
    (row + down >= 0 && row + down < g.height && column + right >= 0 && column + right < g.width)
#define at(down, right) ((row + down) * g.width + column + right)
#define bit(down, right, number) (inside(down, right) && g.bits[at(down, right)] >> number & 1)
#define is_odd(down, right, axis) ((axis ? column : row) & 1)
#define is_symbol(down, right, number) \
    ((inside(down, right) ? g.symbols[at(down, right)] : OUTSIDE) == number)

static unsigned char next_bits(Grid g, int sweep, long row, long column) {
    const int on[] = {$bits
        0};
    unsigned char bits = 0;
    for (int i = 0; i < BITS; i++) bits |= on[sweep * BITS + i] << i;
    return bits;
}

static int first_class(Grid g, long row, long column) {
    const int holds[] = {$answers
        1};
    int rank = 0;
    while (!holds[rank]) rank++;
    return rank;
}

/* x is row by row, and a row alone has a height of 1. y gets a class for each position or, if
   ONE_LABEL, one in all. work has room for 4 * height * width bytes. Returns the number of steps,
   or 0 if the rule did not come to rest within max_steps, or -1 if x has an unknown symbol. */
long solve(const int *x, int *y, long height, long width, long max_steps, unsigned char *work) {
    long size = height * width, steps = 0;
    unsigned char *old = work + size, *next = old + size, *before = next + size;
    int moved = 1, least = sizeof CLASSES / sizeof *CLASSES - 1;
    for (long i = 0; i < size; i++) {
        for (work[i] = 0; SYMBOLS[work[i]] != x[i];)
            if (++work[i] == OUTSIDE) return -1;
        before[i] = old[i] = START[work[i]];
    }
    Grid g = {work, old, height, width};
    for (; moved && steps < max_steps; steps++) {
        for (int sweep = 0; sweep < SWEEPS; sweep++) {
            for (long i = 0; i < size; i++) next[i] = next_bits(g, sweep, i / width, i % width);
            for (long i = 0; i < size; i++) old[i] = next[i];
        }
        moved = 0;
        for (long i = 0; i < size; i++) moved |= old[i] != before[i], before[i] = old[i];
    }
    for (long i = 0; i < size; i++) {
        int rank = first_class(g, i / width, i % width);
        least = rank < least ? rank : least;
        y[ONE_LABEL ? 0 : i] = CLASSES[ONE_LABEL ? least : rank];
    }
    return moved ? 0 : steps;
}
