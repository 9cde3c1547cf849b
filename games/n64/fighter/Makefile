# Builds the ROM with Debian's gcc-mips-linux-gnu. After a change, put its SHA-1 in n64_fighter.toml.
ROM ?= fighter.z64
CROSS ?= mips-linux-gnu-
SOURCES = boot.S hardware.c rules.c opponent.c picture.c
FLAGS = -O2 -Wall -Wextra -Werror -march=vr4300 -mabi=32 -mfp32 \
	-mno-abicalls -fno-pic -G0 -ffreestanding -nostdlib -static -Wl,--build-id=none

$(ROM): $(SOURCES) fighter.h rom.ld
	$(CROSS)gcc $(FLAGS) -T rom.ld -o $@.elf $(SOURCES)
	$(CROSS)objcopy -O binary --pad-to 0x4000 $@.elf $@
	rm $@.elf
