/* Moving, hitting and falling. A shield stops a jab, a jab outruns a smash, and a smash breaks a
 * shield. The more damage a fighter has, the further it flies. */

#include "fighter.h"

const Attack attacks[] = {
    [JAB] = {.wind_up = 4, .active = 3, .length = 18, .reach = 16, .damage = 7, .push = 1.0f},
    [SMASH] = {.wind_up = 14, .active = 4, .length = 40, .reach = 26, .damage = 16, .push = 1.9f},
};

uint32_t draw_below(uint32_t bound) {
    settings.seed = settings.seed * 1664525 + 1013904223;
    return (settings.seed >> 16) * bound >> 16;
}

/* As in a commercial game, the state lies somewhere else in each match. */
static void *allocate(int region) {
    uint32_t *words = (uint32_t *)(0x80300000 + 0x10000 * region + 64 * draw_below(1024));
    for (int index = 0; index < 16; index++) words[index] = 0;
    return words;
}

static void drop_in(Fighter *f, float x) {
    *f->body = (Body){x, 50, 0, 0};
    f->damage = f->timer = f->jumps = 0;
    f->move = FREE;
    f->facing = x < 0 ? 1 : -1;
}

void new_match(void) {
    settings.restart = 0;
    match = allocate(0);
    float x = 30 + (int32_t)draw_below(40);
    for (int port = 0; port < 2; port++) {
        Fighter *f = match->fighters[port] = allocate(1 + port);
        f->body = allocate(3 + port);
        f->stocks = STOCKS;
        drop_in(f, port ? x : -x);
    }
}

static int is_standing(const Body *b) { return b->y == 0 && b->x >= -EDGE && b->x <= EDGE; }

static void choose_move(Fighter *f) {
    int buttons = f->pad.buttons, shields = buttons & BUTTON_Z && is_standing(f->body);
    if (f->move == STUNNED && --f->timer) return;
    if (is_attacking(f) && ++f->timer < attacks[f->move].length) return;
    f->move = buttons & BUTTON_A ? JAB : buttons & BUTTON_B ? SMASH : shields ? SHIELD : FREE;
    f->timer = f->has_hit = 0;
    if (f->pad.x > 20 || f->pad.x < -20) f->facing = f->pad.x > 0 ? 1 : -1;
}

static void move_body(Fighter *f) {
    Body *b = f->body;
    int up = f->pad.y > 40, steers = f->move == FREE || !is_standing(b);
    if (f->move == STUNNED) {
        b->vx *= 0.97f;
    } else {
        b->vx += (0.025f * (steers ? f->pad.x : 0) - b->vx) * (is_standing(b) ? 0.3f : 0.08f);
        if (b->vx * b->vx < 1e-6f) b->vx = 0;
    }
    if (f->move == FREE && up && !f->held_up && f->jumps < 2) {
        b->vy = 4.2f;
        f->jumps++;
    }
    f->held_up = up && f->move == FREE;
    b->vy -= f->pad.y < -40 && f->move != STUNNED ? 0.5f : 0.2f;

    int was_above = b->y >= 0;
    b->x += b->vx;
    b->y += b->vy;
    if (was_above && b->y <= 0 && b->x >= -EDGE && b->x <= EDGE) {
        b->y = b->vy = 0;
        f->jumps = 0;
    }
}

/* The attack with which `f` hits `other` in this frame, or null. */
static const Attack *landed(Fighter *f, const Fighter *other) {
    if (!is_striking(f) || f->has_hit) return 0;
    const Attack *attack = &attacks[f->move];
    float ahead = (other->body->x - f->body->x) * f->facing, above = other->body->y - f->body->y;
    if (ahead < 0 || ahead > attack->reach + 2 * HALF_WIDTH || above * above > 18 * 18) return 0;
    f->has_hit = 1;
    return f->move == JAB && other->move == SHIELD ? 0 : attack;
}

static void knock_back(Fighter *f, const Attack *attack, int direction) {
    f->damage += attack->damage;
    float speed = attack->push * (0.8f + 0.025f * f->damage);
    f->body->vx = direction * speed;
    f->body->vy = 1 + 0.4f * speed;
    f->move = STUNNED;
    f->timer = 8 + (int32_t)(5 * speed);
}

void play_frame(const Pad *pads) {
    Fighter **f = match->fighters;
    if (!f[0]->stocks || !f[1]->stocks) {
        match->frames_over++;
        return;
    }
    /* Each stage is done for both before the next, so that neither port has an advantage. */
    for (int i = 0; i < 2; i++) f[i]->pad = settings.computer[i] ? opponent(f[i], f[!i]) : pads[i];
    for (int i = 0; i < 2; i++) {
        choose_move(f[i]);
        move_body(f[i]);
    }
    const Attack *hits[2] = {landed(f[0], f[1]), landed(f[1], f[0])};
    for (int i = 0; i < 2; i++) {
        if (hits[!i]) knock_back(f[i], hits[!i], f[!i]->facing);
        const Body *b = f[i]->body;
        if (b->x < -160 || b->x > 160 || b->y < -70 || b->y > 180) {
            f[i]->stocks--;
            drop_in(f[i], i ? 30 : -30);
        }
    }
    match->frames++;
}
