import pytest

from ldtool.api.boot import Session, boot
from ldtool.diagnostics import LdtoolError
from tests.emulator.firmware import ARM9, F1, M3, RV32, RV64, S3C, build, convert, name_of, rom_board
from tests.tools import ROOT, run

SEVEN = "int seven = 7; int main(void) { return seven; }"
POINTERS = """
static int twice(int value) { return 2 * value; }
int (*volatile operation)(int) = twice;
static const char *const volatile words[] = {"zero ", "one "};
volatile int choice = 1, cleared;
int main(void) { print(words[choice]); show("at", (uintptr_t)main & ~0xFFF); return operation(21) + cleared; }
"""


def outcome(board, image, **options):
    with Session(board, image, **options) as session:
        return session.run(timeout=30)


def test_a_raw_image_goes_to_the_first_rom_or_to_its_address(tmp_path):
    assert boot("stm32f103", convert(build(F1, SEVEN), "binary", tmp_path / "a.bin")).status == 7
    moved = convert(build(RV32._replace(flash=0x80010000), SEVEN), "binary", tmp_path / "b.bin")
    assert outcome("riscv32-virt", moved, address=0x80010000).status == 7


@pytest.mark.parametrize("format_name", ["ihex", "elf32-littlearm"])
def test_with_no_rom_a_core_starts_at_the_entry_point(tmp_path, format_name):
    image = convert(build(ARM9._replace(flash=0x10000), SEVEN), format_name, tmp_path / "a")
    assert boot("versatilepb", image).status == 7


def test_with_no_rom_an_elf_files_bss_is_cleared():
    with Session("mps2-an385", build(M3, "int cleared; int main(void) { return cleared; }")) as session:
        assert (session.read_int("cleared"), session.read_int(0x20001000)) == (0, 0xDEDEDEDE)


def test_hifive1_starts_either_revisions_program():
    for flash in (0x20010000, 0x20400000):
        assert boot("hifive1", build(RV32._replace(flash=flash, ram=0x80000000), SEVEN)).status == 7


def test_several_files_are_programmed_together(tmp_path):
    (tmp_path / "settings.bin").write_bytes(b"\x2a")
    elf = build(F1, "int main(void) { return *(volatile char *)0x0800F000; }")
    assert outcome("stm32f103", None, load=[elf, f"{tmp_path}/settings.bin@0x0800F000"]).status == 42
    with pytest.raises(LdtoolError, match="overlap at 0x08000000"):
        Session("stm32f103", elf, load=[tmp_path / "settings.bin"])


def test_what_does_not_fit_is_refused(tmp_path):
    in_ram = build(M3, '__attribute__((section(".dma"))) int x = 1; ' + SEVEN, "-Wl,--section-start=.dma=0x20002000")
    for image, words in [
        (bytes(128 * 1024 + 5), "5 bytes past the end of FLASH"),
        (build(F1, SEVEN), ".text is stored at 0x08000000, where the board has no memory"),
        (in_ram, ".dma is stored at 0x20002000, in RAM"),
        (b"", "holds nothing"),
    ]:
        with pytest.raises(LdtoolError, match=words):
            Session(rom_board(M3), image)


def test_an_application_without_its_bootloader(tmp_path):
    elf = build(F1._replace(flash=0x08002000), SEVEN)
    message = boot("stm32f103", elf).findings[0].render()
    assert "reset vector" in message and "start: 0x08002000" in message
    (tmp_path / "board.yaml").write_text("extends: stm32f103\nstart: 0x08002000")
    assert boot(tmp_path / "board.yaml", elf).status == 7


def test_a_raw_image_with_a_huge_gap_is_refused_unread(tmp_path):
    with (tmp_path / "a.bin").open("wb") as file:
        file.truncate(512 << 20)
    with pytest.raises(LdtoolError, match="512 MB, more than all"):
        Session("stm32f103", tmp_path / "a.bin")


def test_a_bad_checksum_is_refused(tmp_path):
    image = convert(build(M3, SEVEN), "ihex", tmp_path / "a.hex")
    image.write_text(image.read_text().replace(":100000000", ":100000001", 1))
    with pytest.raises(LdtoolError, match="checksum"):
        Session(rom_board(M3), image)


@pytest.mark.parametrize(
    ("target", "flags"),
    [(M3, "-O1"), (M3, "-mpure-code"), (ARM9, "-O1"), (RV32, "-mcmodel=medlow"), (RV64, "-O1")],
    ids=lambda value: name_of(value) or value,
)
@pytest.mark.parametrize("distance", [0x4000, 0xFF00])
def test_a_program_with_kept_relocations_moves_in_flash(target, flags, distance):
    elf = build(target, POINTERS, flags, "-Wl,--emit-relocs")
    board = rom_board(target)
    result = outcome(board, elf, relocate=target.flash + distance)
    assert result.status == 42 and result.output.startswith("one at")
    assert int(result.output.split()[-1], 16) - target.flash in (distance & ~0xFFF, (distance & ~0xFFF) + 0x1000)


@pytest.mark.parametrize(("target", "flags"), [(M3, "-Wl,-pie"), (M3, "-Wl,-q"), (RV64, "-Wl,-q")], ids=str)
def test_a_program_in_ram_moves_whole(tmp_path, target, flags):
    (tmp_path / "ram.lds").write_text(
        f"""ENTRY(Reset_Handler) SECTIONS {{ . = {target.flash:#x};
        .text : {{ KEEP(*(.vectors)) *(.text*) *(.rodata*) }}
        .data : {{ data_load = .; data_start = .; *(.data* .sdata* .got*) data_end = .; }}
        .bss : {{ bss_start = .; *(.bss* .sbss*) bss_end = .; . = ALIGN(16) + 1024; stack_top = .; }} }}"""
    )
    (tmp_path / "main.c").write_text('#include "semihost.h"\n' + POINTERS)
    start = ROOT / ("examples/common" if target is M3 else "tests/emulator/programs") / target.start
    options = [*target.flags.split(), "-O1", "-ffreestanding", "-nostdlib", "-I", ROOT / "examples/common", flags]
    options += ["-fPIE", "-Wl,--no-dynamic-linker"] if "pie" in flags else []
    run(target.prefix + "gcc", *options, "-Tram.lds", start, "main.c", cwd=tmp_path)
    address = 0x20100000 if target is M3 else 0x81000000
    result = outcome(target.board, tmp_path / "a.out", relocate=address)
    assert (result.status, result.output) == (42, f"one at {address:#010x}\n")


def test_symbols_move_with_the_program():
    elf = build(M3, "int main(void) { return REG(0x70000000); }", "-Wl,--emit-relocs")
    assert "in main (0x00008" in outcome(rom_board(M3), elf, relocate=0x8000).findings[0].render()


def test_what_cannot_be_relocated_is_refused():
    with pytest.raises(LdtoolError, match="-pie or --emit-relocs"):
        Session(rom_board(M3), build(M3, SEVEN), relocate=0x8000)
    with pytest.raises(LdtoolError, match="alignment"):
        Session(rom_board(M3), build(M3, SEVEN, "-Wl,-q"), relocate=0x8002)


def test_nand_boot_copies_only_the_first_4k(tmp_path):
    source = "const char far[5000] = {[4999] = 1}; int main(void) { return *(volatile char *)&far[4999]; }"
    image = convert(build(S3C, source), "binary", tmp_path / "a.bin")
    assert "read from 0x00001" in boot("s3c2440", image).findings[0].message
    assert boot("s3c2440-nor", image).status == 1


def test_sdram_is_unusable_until_its_controller_is_set_up():
    store_to_sdram = bytes.fromhex("0302a0e3 000080e5")
    assert "until MEMCON has been set up" in boot("s3c2440", store_to_sdram).findings[0].message
