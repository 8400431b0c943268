int shared_count;
static const double factor = 2.5;
const double *factor_address = &factor;
int from_library(int value) { return value + shared_count; }
void __aeabi_unwind_cpp_pr0(void) {}
void __aeabi_unwind_cpp_pr1(void) {}

__thread int per_thread = 1;
int thread_value(void) { return per_thread; }
void __aeabi_read_tp(void) {}
void __tls_get_addr(void) {}
static const char warning[] __attribute__((section(".gnu.warning.unused"), used)) = "not to be used";
int old_once __attribute__((section(".gnu.linkonce.d.old_once"))) = 1;
#if __ARM_FEATURE_CMSE == 3
__attribute__((cmse_nonsecure_entry)) int gateway(void) { return 1; }
#endif
