// A little of everything that a linker treats specially: groups, unwind tables, merged strings, TLS, constructors.
extern "C" void hook() __attribute__((weak));
template <int N> __attribute__((noinline)) int scaled(int value) { if (hook) hook(); return value * N; }
inline int &counter() { static int count = 3; return count; }
extern "C" int from_library(int);
__attribute__((section(".tdata"))) int template_word = 5;
int zeroed[20];
const char *names[] = {"first", "the first"};
__attribute__((constructor(101))) static void early() { zeroed[1] = counter()++; }
__attribute__((section(".ctors"), used)) static void (*old_style)() = early;
__attribute__((section(".ramfunc"), noinline)) int far_away(int value) { return scaled<5>(value) + 1; }
extern "C" int main()
{
    switch (zeroed[0]) {
    case 1: return far_away(2);
    case 2: return *names[zeroed[2]];
    case 3: return scaled<3>(counter());
    case 4: return (long)"a string";
    case 5: return template_word;
    }
    return from_library(scaled<5>(0));
}
