import pytest

from ldtool.api.boot import boot
from ldtool.emulator import host_files
from tests.emulator.firmware import ARM9, M3, RV32, RV64, build, build_with_library, rom_board

LIBRARIES = [(ARM9, "newlib"), (M3, "picolibc"), (RV64, "picolibc")]
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int argc, char **argv) {
    char line[40] = "";
    if (!strcmp(argv[1], "arguments"))
        for (int i = 2; i < argc; i++) printf("[%s]", argv[i]);
    if (!strcmp(argv[1], "input"))
        printf("got %s", fgets(line, sizeof line, stdin));
    if (!strcmp(argv[1], "append")) {
        FILE *file = fopen(argv[2], "a");
        if (!file) return 3;
        fputs("more\n", file);
        if (fclose(file)) return 4;
        file = fopen(argv[2], "r");
        fseek(file, 2, SEEK_SET);
        fread(line, 1, sizeof line - 1, file);
        printf("%s", line);
    }
    return 0;
}
"""
CALL = "static int call(int number, void *a, uintptr_t b, uintptr_t c, uintptr_t d) { uintptr_t block[] = {(uintptr_t)a, b, c, d}; return semihost(number, block); }\n"  # noqa: E501


def run(target, library, *arguments, **options):
    board = "versatilepb" if library == "newlib" else rom_board(target)
    return boot(board, build_with_library(target, library, PROGRAM), arguments=arguments, timeout=30, **options)


@pytest.mark.parametrize(("target", "library"), LIBRARIES, ids=["newlib", "picolibc", "picolibc-rv64"])
def test_arguments_input_and_files(target, library, tmp_path):
    assert run(target, library, "arguments", "-v", "two").output == "[-v][two]"
    assert run(target, library, "input", input="a line\nanother").output == "got a line\n"
    (tmp_path / "log").write_text("first\n")
    assert run(target, library, "append", "log", host_dir=tmp_path).output == "rst\nmore\n"
    assert (tmp_path / "log").read_text() == "first\nmore\n"


def test_newlib_gets_arguments_with_spaces():
    assert run(ARM9, "newlib", "arguments", "a b", 'say "x"').output == '[a b][say "x"]'


def test_no_file_is_reached_without_a_host_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(ARM9, "newlib", "append", "log").status == 3
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["../outside", "{}/outside", "link", "folder/outside", "../host-too/new", "."])
def test_no_file_is_reached_outside_the_host_folder(tmp_path, name):
    host = tmp_path / "host"
    host.mkdir()
    (tmp_path / "host-too").mkdir()
    (tmp_path / "outside").write_text("kept")
    (host / "link").symlink_to(tmp_path / "outside")
    (host / "folder").symlink_to(tmp_path)
    assert run(ARM9, "newlib", "append", name.format(tmp_path), host_dir=host).status == 3
    assert (tmp_path / "outside").read_text() == "kept" and not list((tmp_path / "host-too").iterdir())


def test_remove_and_rename_stay_inside_and_no_command_runs(tmp_path, monkeypatch):
    source = """int main(void) {
        show("", call(0x0F, "a", 1, (uintptr_t)"b", 1)); show("", call(0x0F, "b", 1, (uintptr_t)"../b", 4));
        show("", call(0x0E, "../kept", 7, 0, 0)); show("", call(0x0E, "c", 1, 0, 0));
        show("", call(0x12, "touch ran", 9, 0, 0)); return 0; }"""
    host = tmp_path / "host"
    host.mkdir()
    monkeypatch.chdir(host)
    for path in (host / "a", host / "c", tmp_path / "kept"):
        path.touch()
    results = boot(rom_board(M3), build(M3, CALL + source), host_dir=host).output.split()
    assert [int(result, 16) & 1 for result in results] == [0, 1, 1, 0, 1]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["b", "host", "kept"]


def test_files_are_limited_in_number_and_size(tmp_path, monkeypatch):
    monkeypatch.setattr(host_files, "MAX_BYTES_WRITTEN", 10000)
    source = """int main(void) {
        int file = call(1, "f", 4, 1, 0), count = 1;
        while (!call(5, (void *)file, 0, 1000, 0)) {}
        while (call(1, "f", 0, 1, 0) > 0) count++;
        return count; }"""
    assert boot(rom_board(M3), build(M3, CALL + source), host_dir=tmp_path).status == 64
    assert (tmp_path / "f").stat().st_size == 10000


@pytest.mark.parametrize("target", [M3, RV32, RV64], ids=["m3", "rv32", "rv64"])
def test_calls_with_bad_parameters_fail_and_the_run_goes_on(target, tmp_path):
    source = """int main(void) {
        static const uintptr_t values[] = {0, 1, 3, 0x70000000, -1, -1ul / 2};
        for (int number = 0; number < 0x33; number++)
            for (int i = 0; i < 36 && number != 0x18 && number != 0x20; i++) {
                semihost(number, (void *)values[i % 6]);
                call(number, (void *)values[i % 6], values[i / 6], values[i % 5], values[i / 7]);
            }
        return 21; }"""
    assert boot(rom_board(target), build(target, CALL + source), host_dir=tmp_path, timeout=60).status == 21
