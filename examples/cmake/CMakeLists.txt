cmake_minimum_required(VERSION 3.20)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(app C)

# These two lines are all that makes the build link with ldtool.
execute_process(COMMAND ldtool ld-dir OUTPUT_VARIABLE LDTOOL_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
add_link_options("-B${LDTOOL_DIR}")

set(SOURCES ${PROJECT_SOURCE_DIR}/../hello)
add_executable(app.elf ${SOURCES}/start.c ${SOURCES}/main.c)
target_compile_options(app.elf PRIVATE -mcpu=cortex-m3 -mthumb -Os -g)
# --map is an option that only ldtool has: it writes app.map, for people to read.
target_link_options(app.elf PRIVATE -mcpu=cortex-m3 -mthumb -nostartfiles -T ${SOURCES}/board.lds -Wl,--map)
