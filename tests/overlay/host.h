#ifdef __cplusplus
extern "C" {
#endif
void say(const char *text);
void show(unsigned value);
void finish(int status) __attribute__((noreturn));
#ifdef __cplusplus
}
#endif
