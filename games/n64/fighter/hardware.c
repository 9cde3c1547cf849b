/* The console's video and pads, and the work of one frame. */

#include "fighter.h"

#define VIDEO ((volatile uint32_t *)0xA4400000)
#define INTERRUPTS ((volatile uint32_t *)0xA4300000)
#define SERIAL ((volatile uint32_t *)0xA4800000)
#define PAD_BLOCK ((volatile uint32_t *)0xA0100000)

/* All four, of which the game uses two. The tests read them here. */
#define PADS ((Pad *)0x800A0020)

void power_on(void) {
    /* NTSC, 320 x 240 in 16 bits, at 0x200000. The first register turns it on. */
    static const uint32_t mode[14] = {
        0x3202, 0x200000, 320, 2, 0, 0x03E52239, 0x20D,
        0xC15, 0x0C150C15, 0x006C02EC, 0x002501FF, 0x000E0204, 0x200, 0x400,
    };
    settings.seed = 1;
    settings.computer[0] = 0;
    settings.computer[1] = 1;
    paint_stage();
    new_match();
    for (int index = 13; index >= 0; index--) VIDEO[index] = mode[index];
    INTERRUPTS[3] = 0x80;
}

static void exchange(int direction) {
    SERIAL[0] = 0x100000;
    SERIAL[direction] = 0x1FC007C0;
    while (!(INTERRUPTS[2] & 2)) {}
    SERIAL[6] = 0;
}

static void read_pads(void) {
    for (int index = 0; index < 8; index++) PAD_BLOCK[index] = index % 2 ? ~0u : 0xFF010401;
    PAD_BLOCK[8] = 0xFE000000;
    PAD_BLOCK[15] = 1;
    exchange(4);
    exchange(1);
    for (int port = 0; port < 4; port++) {
        uint32_t word = PAD_BLOCK[2 * port] & 0x8000 ? 0 : PAD_BLOCK[2 * port + 1]; /* unplugged? */
        PADS[port] = (Pad){word >> 16, word >> 8, word};
    }
}

void frame(void) {
    VIDEO[4] = 0; /* acknowledges the interrupt */
    read_pads();
    if (settings.restart || match->frames_over > 120) new_match();
    play_frame(PADS);
    paint_fighters();
}
