/* What a program linked with --overlays may call or replace. It needs none of this: see docs/overlays.md. */
#ifndef OVLY_H
#define OVLY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For OVERLAY A, declare `extern const struct ovly_segment ovly_segment_A;`. */
struct ovly_segment;

/* Loads a segment and its path now. Returns 0, and loads nothing, if that would evict the code that is running. */
int ovly_load(const struct ovly_segment *segment);

/* Define any of the rest to replace the manager's own. */

/* Both addresses and the size are multiples of 8. */
void ovly_copy(void *run, const void *stored, size_t size);

/* Makes what was just copied safe to execute. */
void ovly_sync(void *run, size_t size);

/* Any value that tells the running thread from the others. */
uintptr_t ovly_thread(void);

enum {
    OVLY_TOO_DEEP = 1,
    OVLY_IN_INTERRUPT,
    OVLY_REENTERED,
    OVLY_OTHER_THREAD,
    OVLY_NOT_READY,
};

/* The manager cannot go on. If this returns, a trap instruction follows. */
void ovly_fault(int reason);

#ifdef __cplusplus
}
#endif
#endif
