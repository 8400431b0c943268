include ../../../overlay/runtime/rules.mk
CC := arm-none-eabi-gcc

# The oldest architecture of each family, which all later ones can run.
VARIANT_thumb := -mthumb -march=armv6s-m
VARIANT_arm := -marm -march=armv4t
VARIANT_v4 := $(VARIANT_arm)
VARIANT_v7 := -marm -march=armv7-a
VARIANT_thumb16 := -mthumb -march=armv7e-m+fp -mfloat-abi=softfp
VARIANT_arm16 := -marm -march=armv5te+fp -mfloat-abi=softfp
VARIANT_arm32 := -marm -march=armv7-a+simd -mfloat-abi=softfp -DHAS_D32

OBJECTS := $(foreach part,manager entry stub,$(part)-thumb $(part)-arm) cache-v4 cache-v7 fpu-thumb16 fpu-arm16 fpu-arm32
all: $(OBJECTS:%=$(OUT)/%.o)

$(OUT)/manager-%.o: $(MANAGER) ; $(COMPILE)
$(OUT)/entry-%.o: entry.S macros.inc ; $(COMPILE)
$(OUT)/stub-%.o: stub.S macros.inc ; $(COMPILE)
$(OUT)/cache-%.o: cache.S macros.inc ; $(COMPILE)
$(OUT)/fpu-%.o: fpu.S macros.inc ; $(COMPILE)
