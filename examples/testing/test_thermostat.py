"""Run by `make run`, which compiles the objects first."""

import os
from pathlib import Path

import pytest

from ldtool.api.boot import Device, Session
from ldtool.api.convert import Options, convert
from ldtool.api.link import link

COMMON = Path(__file__).parent.parent / "common"
BUILD = Path(os.environ.get("BUILD", "build"))


class Sensor(Device):
    degrees = 18

    def read(self, offset):
        return self.degrees


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    elf = tmp_path_factory.mktemp("firmware") / "thermostat.elf"
    link(["-L", COMMON, "-T", "stm32f103.lds", BUILD / "cortex_m_start.o", BUILD / "thermostat.o", "-o", elf])
    convert(str(elf), str(elf.with_suffix(".hex")), Options(output_format="ihex"))
    return elf.with_suffix(".hex")


@pytest.fixture
def sensor():
    return Sensor()


@pytest.fixture
def board(image, sensor):
    with Session("stm32f103", image) as session:
        session.add_device(sensor, 0x60000000)
        assert session.run(expect="ready\n", run_for=1).status == 0
        yield session


def test_reads_the_sensor_ten_times_a_second(board):
    board.run(run_for=60)
    assert board.read_int("readings") == 600


def test_heats_until_the_target_is_reached(board, sensor):
    board.run(run_for=1)
    assert board.read_int("is_heating") == 1
    sensor.degrees = 20
    board.run(run_for=1)
    assert board.read_int("is_heating") == 0


def test_keys_move_the_target(board):
    board.send("++-+")
    assert board.run(run_for=1).output == "ok\n" * 4
    assert board.read_int("target") == 22
