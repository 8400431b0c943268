"""The section and symbol names that compilers, C libraries and vendors' start-up files agree on."""

from __future__ import annotations

from ldtool.banks.model import Output


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


VECTOR_SECTIONS = _names(
    """.isr_vector .isr_vectors .vectors .vector_table .vectortable .vector .intvec .intvecs .interrupt_vector
    .interrupt_vectors .interrupts .irq_vectors .nvic_table .exceptions RESET .data.init.enter"""
)
VECTOR_SYMBOLS = _names(
    """__Vectors __VECTOR_TABLE __isr_vector g_pfnVectors vector_table __vector_table _vector_table exception_table
    isr_vector _vectors __vectors vectors"""
)
START_SECTIONS = _names(".text.init.enter .reset .startup .start .entry")  # .text.init could be a function's
RAM_CODE_SECTIONS = _names(".ramfunc .RamFunc .ramtext .ram_func .ramcode .code_ram .fastrun .time_critical .highcode")
ALLOCATORS = _names("malloc _malloc_r sbrk _sbrk _sbrk_r")

HEAPS = (".heap", ".heap1", ".heap2", ".heap3")
COPY_TABLE, ZERO_TABLE = ".copy.table", ".zero.table"
ARRAYS = (".preinit_array", ".init_array", ".fini_array")
UNWIND_TABLES = (".ARM.extab", ".ARM.exidx")  # the name of the code's section is added, with or without a dot
CONSTRUCTOR_CODE = (".init", ".fini")

# The output sections that every layout has, whether or not its bank file lists them.
STANDARD = {
    output.name: output
    for output in (
        Output(".vectors", VECTOR_SECTIONS + START_SECTIONS[:1], keep=True),
        Output(".text", _names(".text .gnu.linkonce.t")),
        *(Output(name, (name,), keep=True, takes_children=False) for name in CONSTRUCTOR_CODE),
        Output(".note.gnu.build-id", (".note.gnu.build-id",)),
        Output(".ARM.extab", _names(".ARM.extab .gnu.linkonce.armextab")),
        Output(".ARM.exidx", _names(".ARM.exidx .gnu.linkonce.armexidx")),
        Output(".eh_frame_hdr", (".eh_frame_hdr",)),
        Output(".eh_frame", (".eh_frame",), keep=True),
        Output(".gcc_except_table", (".gcc_except_table",)),
        Output(".preinit_array", (".preinit_array",), keep=True),
        Output(".init_array", (".init_array", ".ctors"), keep=True),
        Output(".fini_array", (".fini_array", ".dtors"), keep=True),
        Output(".rodata", _names(".rodata .srodata .gnu.linkonce.r"), first_lines=("PROVIDE(__rodata_start = .);",)),
        Output(".data", _names(".data .gnu.linkonce.d .tm_clone_table .got .sdata .gnu.linkonce.s"), kind="contents"),
        Output(".tdata", _names(".tdata .gnu.linkonce.td"), kind="contents"),
        Output(".tbss", _names(".tbss .gnu.linkonce.tb .tcommon"), kind="zeroed"),
        Output(".bss", _names(".sbss .gnu.linkonce.sb .bss .gnu.linkonce.b COMMON"), kind="zeroed"),
        Output(".noinit", _names(".noinit .no_init .uninit .preserve"), kind="untouched"),
        *(Output(name, (name,), keep=True, kind="untouched") for name in (*HEAPS, ".stack")),
    )
}

# Each value of a layout, with the names under which start-up files and libraries look for it.
ALIASES = {
    role: _names(names)
    for role, names in {
        "image_start": "_sfixed _stext __text_start __text_start__ __executable_start",
        "data_source": """_sidata __etext _etext __data_source _data_loadaddr __data_load __data_load_start
            __data_load__ __data_load_start__ __data_lma _data_lma _data_load _ldata __DATA_ROM __data_source_start""",
        "data_start": """_sdata _data __data_start __data_start__ _data_start _data_vma _srelocate __DATA_RAM
            __dso_handle""",
        "data_end": "_edata __edata edata __data_end __data_end__ _data_end _erelocate",
        "data_size": "__data_size __data_source_size",
        "bss_start": "_sbss _bss __bss_start __bss_start__ _bss_start _szero __START_BSS",
        "bss_end": "_ebss __bss_end __bss_end__ _bss_end _bss_end__ _ezero __END_BSS",
        "bss_size": "__bss_size",
        "heap_start": "end _end __end __end__ __heap_start __heap_start__ _heap_start _sheap __HeapBase",
        "heap_end": "__heap_end __heap_end__ _heap_end _eheap __HeapLimit",
        "heap_size": "__heap_size _Min_Heap_Size",
        "stack_limit": "_sstack __stack_limit __stack_bottom _stack_bottom",
        "stack_top": """__stack _stack _estack __stack_top __stack_top__ _stack_top _sp _eusrstack _vStackTop
            __initial_sp""",
        "stack_size": "__stack_size _Min_Stack_Size",
        "tls_start": "__tls_base __tdata_start",
        "tdata_end": "__tdata_end",
        "tdata_source": "__tdata_source",
        "tdata_size": "__tdata_size",
        "tbss_start": "__tbss_start",
        "tbss_offset": "__tbss_offset",
        "tbss_size": "__tbss_size",
        "tls_end": "__tls_end __tbss_end",
        "tls_size": "__tls_size",
        "tls_align": "__tls_align",
        "tls_header_size": "__arm32_tls_tcb_offset",
    }.items()
}
# The sections whose bounds are __NAME_start and __NAME_end.
BOUNDED = {
    **{name: name[1:] for name in (*ARRAYS, ".eh_frame", ".eh_frame_hdr", ".noinit")},
    ".ARM.exidx": "exidx",
}
