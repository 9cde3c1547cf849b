/* The built-in opponent. It plays through a pad, and changes its mind ten times a second. */

#include "fighter.h"

Pad opponent(const Fighter *self, const Fighter *other) {
    if (match->frames % 6) return self->pad;
    const Body *b = self->body;
    float gap = other->body->x - b->x, rise = other->body->y - b->y;
    int toward = gap > 0 ? 80 : -80, inward = b->x > 0 ? -80 : 80;
    float distance = gap > 0 ? gap : -gap, outward = b->x > 0 ? b->x : -b->x;

    if (outward > EDGE) return (Pad){0, inward, b->vy < 0 && b->y < 10 && !self->pad.y ? 80 : 0};
    uint32_t chance = draw_below(100);
    if (rise * rise < 24 * 24 && distance < 44) {
        if (other->move == SHIELD || chance < 20) return (Pad){BUTTON_B, toward / 3, 0};
        if (chance < 35) return (Pad){BUTTON_Z, 0, 0};
        if (distance < 32 && chance < 90) return (Pad){BUTTON_A, toward / 3, 0};
    }
    if (outward > EDGE - 20 && toward != inward) return (Pad){0, 0, 0};
    return (Pad){0, toward, rise > 24 && chance < 30 ? 80 : 0};
}
