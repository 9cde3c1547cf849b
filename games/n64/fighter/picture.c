/* Draws boxes straight into the one frame buffer, and erases only what it drew. */

#include "fighter.h"

#define SCREEN ((volatile uint16_t *)0xA0200000)
#define COLOUR(r, g, b) ((r) << 11 | (g) << 6 | (b) << 1 | 1)

enum { SKY = COLOUR(2, 3, 8), FLOOR = COLOUR(10, 18, 8), FLOOR_ROW = 170, MAX_BOXES = 6 };
typedef struct { int32_t left, top, right, bottom; } Box;

static const uint16_t bodies[2] = {COLOUR(31, 8, 6), COLOUR(6, 18, 31)};
static const uint16_t moves[] = {
    [FREE] = COLOUR(31, 31, 31), [JAB] = COLOUR(31, 31, 8), [SMASH] = COLOUR(31, 8, 31),
    [SHIELD] = COLOUR(8, 31, 16), [STUNNED] = COLOUR(8, 8, 8),
};
static Box drawn[MAX_BOXES];
static int32_t count, shown[2];

static int clip(int value, int low, int high) { return value < low ? low : value > high ? high : value; }

static uint16_t behind(int x, int y) {
    return y >= FLOOR_ROW && y < FLOOR_ROW + 10 && x >= 160 - EDGE && x < 160 + EDGE ? FLOOR : SKY;
}

/* The colour 0 is the background. */
static void fill(Box box, uint16_t colour) {
    for (int y = box.top; y < box.bottom; y++)
        for (int x = box.left; x < box.right; x++) SCREEN[320 * y + x] = colour ? colour : behind(x, y);
}

/* From `back` to `front` pixels ahead of a fighter, and from `low` to `high` above its feet. */
static void sprite(const Fighter *f, int back, int front, int low, int high, uint16_t colour) {
    int x = 160 + (int)f->body->x, y = FLOOR_ROW - (int)f->body->y;
    int left = x + (f->facing > 0 ? back : -front), right = left + front - back;
    Box box = {clip(left, 0, 320), clip(y - high, 30, 240), clip(right, 0, 320), clip(y - low, 30, 240)};
    fill(drawn[count++] = box, colour);
}

static void paint_gauges(const Fighter *f, int port) {
    int left = 25 + 150 * port;
    if (shown[port] == 4 * f->damage + f->stocks) return;
    shown[port] = 4 * f->damage + f->stocks;
    fill((Box){left, 5, left + 120, 25}, 0);
    for (int x = left; x < left + 15 * f->stocks; x += 15) fill((Box){x, 5, x + 10, 15}, bodies[port]);
    fill((Box){left, 20, left + clip(f->damage, 0, 120), 25}, moves[FREE]);
}

void paint_stage(void) { fill((Box){0, 0, 320, 240}, 0); }

void paint_fighters(void) {
    while (count) fill(drawn[--count], 0);
    for (int port = 0; port < 2; port++) {
        const Fighter *f = match->fighters[port];
        paint_gauges(f, port);
        sprite(f, -HALF_WIDTH, HALF_WIDTH, 0, HEIGHT, bodies[port]);
        sprite(f, 0, HALF_WIDTH + 3, HEIGHT - 10, HEIGHT - 3, moves[f->move]);
        if (is_striking(f)) sprite(f, HALF_WIDTH, HALF_WIDTH + attacks[f->move].reach, 6, 14, moves[f->move]);
    }
}
