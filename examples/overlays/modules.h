#include <stdint.h>

enum { COUNT = 9 };

uint32_t analyse(void);                                               /* mod3.c, in A */
void fill(uint32_t *samples);                                         /* mod4.c, in AA */
void sort(uint32_t *samples, int (*is_before)(uint32_t, uint32_t));   /* mod5.c, in AA */
uint32_t digest(const uint32_t *samples);                             /* mod6.c, in AB */
int has_fewer_bits(uint32_t one, uint32_t other);                     /* mod7.c, in B */
void report(const char *label, uint32_t value);                       /* mod7.c, in B */
void checkpoint(const char *label, uint32_t value);                   /* mod2.c, in the root */
