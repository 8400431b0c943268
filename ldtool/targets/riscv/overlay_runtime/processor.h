/* No register says so. A handler's call is served like any other, unless it finds the manager busy. */
static inline int is_in_interrupt(void) { return 0; }
