/* The overlay manager.
 *
 * One segment is "active": the one last entered through a stub. Direct calls only lead towards the root, so all code
 * that has been entered since then lies on the active segment's path, and that path is always loaded.
 *
 * A stub that leads off the path pushes a frame, which holds the return address and the segment that was active, and
 * has the callee return to __ovly_return. That pops the frame and loads the old path again. Frames have a stack of
 * their own, because the callee must find its arguments where the caller left them. Each frame also holds the
 * caller's stack pointer, which shows the frames that a longjmp has left behind, and a return on the wrong stack.
 *
 * Interrupts stay enabled throughout. While `busy` is set nothing else may enter; at any other time the state is whole.
 */
#include "ovly.h"
#include "processor.h"

typedef uintptr_t word;

/* Segments count from 1 in the plan's order, so that each subtree is a range. 0 is the root. */
struct ovly_segment {
    uint16_t parent, last_descendant;
    uint16_t first_rival, last_rival; /* the segments that loading it evicts */
};

struct frame {
    word back, sp, active;
};

/* ldtool/overlay/tables.py makes these. */
extern volatile struct { word vma, size, lma, mapped; } _ovly_table[]; /* as GDB reads it, without the root */
extern const struct ovly_segment __ovly_tree[];
extern struct frame __ovly_frames[], __ovly_frames_end[];
extern const word __ovly_thread_hook;

/* The processor's part. */
void __ovly_return(void);
word __ovly_call_hook(word, word, word, word hook); /* keeps the FP registers, if a hook might change them */

enum { RETURN = 0xFFFF, LANDING = 0xFFFE }; /* in a stub, in place of a segment's number */
enum { READY = 0x4F564C59 };

static volatile struct {
    word ready; /* shows that start-up has copied .data */
    word busy;  /* the stack pointer of the call in progress */
    word active;
    struct frame *top;
    word owner; /* the thread that the frames belong to */
} __ovly_state = {.ready = READY, .top = __ovly_frames};
#define state __ovly_state

__attribute__((weak)) void ovly_copy(void *run, const void *stored, size_t size)
{
    uint32_t *to = run;
    const uint32_t *from = stored;
    for (size_t left = size / 8; left; left--, to += 2, from += 2) {
        uint32_t low = from[0], high = from[1];
        to[0] = low;
        to[1] = high;
    }
}

__attribute__((weak)) void ovly_fault(int reason) { (void)reason; }

/* GDB keeps a breakpoint here. */
__attribute__((noipa)) void _ovly_debug_event(void) {}

/* Each fault stops in a function of its own, so that any debugger names the cause. */
#define FAULT(name, reason) \
    __attribute__((noipa, noreturn)) static void name(void) { ovly_fault(reason); __builtin_trap(); }
FAULT(__ovly_return_stack_is_full, OVLY_TOO_DEEP)
FAULT(__ovly_called_from_an_interrupt, OVLY_IN_INTERRUPT)
FAULT(__ovly_entered_while_busy, OVLY_REENTERED)
FAULT(__ovly_used_by_a_second_thread, OVLY_OTHER_THREAD)
FAULT(__ovly_called_before_data_is_copied, OVLY_NOT_READY)

#define INLINE __attribute__((always_inline)) static inline

INLINE int is_loaded(word number) { return !number || _ovly_table[number - 1].mapped; }

INLINE int is_other_thread(void)
{
    if (!__ovly_thread_hook)
        return 0;
    word thread = __ovly_call_hook(0, 0, 0, __ovly_thread_hook);
    if (state.top == __ovly_frames)
        state.owner = thread;
    return thread != state.owner;
}

INLINE void begin(word sp)
{
    if (state.ready != READY)
        __ovly_called_before_data_is_copied();
    if (is_in_interrupt())
        __ovly_called_from_an_interrupt();
    if (state.busy)
        __ovly_entered_while_busy();
    state.busy = sp;
    if (is_other_thread())
        __ovly_used_by_a_second_thread();
}

/* The segment nearest the root that is missing from a path. */
static word __ovly_first_missing(word number)
{
    while (!is_loaded(__ovly_tree[number].parent))
        number = __ovly_tree[number].parent;
    return number;
}

__attribute__((noinline)) static void __ovly_load_path(word wanted)
{
    while (!is_loaded(wanted)) {
        word number = __ovly_first_missing(wanted);
        for (word rival = __ovly_tree[number].first_rival; rival <= __ovly_tree[number].last_rival; rival++)
            _ovly_table[rival - 1].mapped = 0;
        word vma = _ovly_table[number - 1].vma, size = _ovly_table[number - 1].size;
        if (size) {
            __ovly_call_hook(vma, _ovly_table[number - 1].lma, size, (word)ovly_copy);
            __ovly_call_hook(vma, size, 0, (word)ovly_sync);
        }
        _ovly_table[number - 1].mapped = 1;
        _ovly_debug_event();
    }
}

INLINE void activate(word number)
{
    if (!is_loaded(number))
        __ovly_load_path(number);
    state.active = number;
}

/* longjmp has arrived in the function that called setjmp. */
__attribute__((noinline)) static void __ovly_land(word sp)
{
    if (state.ready != READY || is_other_thread())
        return;
    if (state.busy > sp) /* a hook or an interrupt handler has jumped within itself */
        return;
    struct frame *top = state.top;
    while (top != __ovly_frames && top[-1].sp <= sp)
        top--;
    if (top != state.top || state.busy) {
        begin(sp);
        activate(top->active);
        state.top = top;
        state.busy = 0;
    }
}

/* Every stub leads here, with all registers saved. `target` is the stub's last word, which follows its segment's
 * number. `link`, the word below the caller's stack, holds the return address and is given the address to go to.
 * The result is the return address to go there with. */
word __ovly_dispatch(const word *target, word *link, word first_argument)
{
    word number = ((const uint16_t *)target)[-1], back = *link, sp = (word)(link + 1);
    *link = *target;
    if (number == LANDING) {
        if (first_argument) /* what setjmp returned */
            __ovly_land(sp);
        return back;
    }
    begin(sp);
    struct frame *top = state.top;
    word active = state.active;
    if (number == RETURN) {
        if (top == __ovly_frames || (--top)->sp != sp)
            __ovly_used_by_a_second_thread();
        *link = top->back;
        number = top->active;
    } else if (number <= active && active <= __ovly_tree[number].last_descendant) {
        number = active;
    } else if (back != (word)__ovly_return) { /* a tail call shares its caller's frame */
        if (top == __ovly_frames_end)
            __ovly_return_stack_is_full();
        if (top != __ovly_frames && top[-1].sp < sp)
            __ovly_used_by_a_second_thread();
        top->back = back;
        top->sp = sp;
        top->active = active;
        top++;
        back = (word)__ovly_return;
    }
    state.top = top;
    activate(number);
    state.busy = 0;
    return back;
}

int ovly_load(const struct ovly_segment *segment)
{
    word number = segment - __ovly_tree;
    begin((word)&number);
    const struct ovly_segment *first = &__ovly_tree[__ovly_first_missing(number)];
    int is_safe = is_loaded(number) || state.active < first->first_rival || state.active > first->last_rival;
    if (is_safe)
        __ovly_load_path(number);
    state.busy = 0;
    return is_safe;
}
