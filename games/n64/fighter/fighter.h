/* A platform fighter for two. n64_fighter.toml mirrors these structures. Lengths are pixels, with
 * the origin in the middle of the stage's floor and y upwards. Times are frames. */

#include <stdint.h>

enum { EDGE = 90, HALF_WIDTH = 7, HEIGHT = 24, STOCKS = 3 };
enum { BUTTON_A = 0x8000, BUTTON_B = 0x4000, BUTTON_Z = 0x2000 };
enum Move { FREE, JAB, SMASH, SHIELD, STUNNED };

typedef struct { uint16_t buttons; int8_t x, y; } Pad;
typedef struct { int32_t wind_up, active, length, reach, damage; float push; } Attack;
typedef struct { float x, y, vx, vy; } Body;

typedef struct {
    Body *body;
    int32_t damage;
    int8_t stocks, facing;
    uint8_t move, jumps;
    uint16_t timer; /* of a stun what is left, and of other moves what has passed */
    uint8_t has_hit, held_up;
    Pad pad;
} Fighter;

typedef struct {
    Fighter *fighters[2];
    uint32_t frames, frames_over;
} Match;

/* What a menu would set. The host writes it. */
typedef struct {
    uint32_t seed;
    uint8_t restart, computer[2], unused;
} Settings;

extern volatile Settings settings;
extern Match *match;
extern const Attack attacks[];

uint32_t draw_below(uint32_t bound);
void new_match(void);
void play_frame(const Pad *pads);
Pad opponent(const Fighter *self, const Fighter *other);
void paint_stage(void);
void paint_fighters(void);

static inline int is_attacking(const Fighter *f) { return f->move == JAB || f->move == SMASH; }

static inline int is_striking(const Fighter *f) {
    if (!is_attacking(f)) return 0;
    int32_t since = f->timer - attacks[f->move].wind_up;
    return since >= 0 && since < attacks[f->move].active;
}
