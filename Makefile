# make            the program (build/facet), libfacet and the example plugins
# make demo       a real server answering questions about a music site; DATA=DIR for HetRec files
# make install    under PREFIX (/usr/local); also takes DESTDIR, LIBDIR and SYSCONFDIR
# make deb        a Debian package, in build/
# make test       the Check suites; `make test-NAME` runs NAME_test.c alone
# make test-interop  happybase, the Python client, Node.js, curl, nginx, promtool and the console
# make test-spark    the Spark example, on a local Spark
# make test-install  the demo and a C client, from the package and from `make install`
# make test-cluster  the model, the Last.fm answers and kills, on a real HBase; ONLY="NAME..."
# make fuzz       libFuzzer on each parser for FUZZ_SECONDS (300); ONLY="NAME..." narrows it
# make torture    kills, power cuts, full disks and I/O errors; KILLS=20 for a short run
# make bench      Facet beside HBase, PostgreSQL and Redis; QUICK=1 for under 5 minutes
# make format     rewrite the C sources in the project's layout
# make lint       clang-format and clang-tidy; FILES=... narrows them
#
# SANITIZE=address,undefined or SANITIZE=thread builds a variant in a directory of its own.

CFLAGS   ?= -O2 -g
SANITIZE ?=
WERROR   ?=
JOBS     ?= $(shell nproc)
PREFIX   ?= /usr/local
LIBDIR   ?= $(PREFIX)/lib
SYSCONFDIR ?= $(PREFIX)/etc

VERSION := $(shell sed -n 's/.*FACET_VERSION "\(.*\)"/\1/p' include/facet_types.h)
SONAME  := libfacet.so.1

comma := ,
BUILD := build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))

# Debian 12 has llhttp only as sources, which are compiled where they lie.
LLHTTP_LIBS := $(shell pkg-config --libs libllhttp 2>/dev/null)
ifeq ($(LLHTTP_LIBS),)
LLHTTP_PACKAGE := node-llhttp
LLHTTP_FLAGS   := -isystem /usr/share/include/llhttp -DLLHTTP_STRICT_MODE=1
LLHTTP_OBJECTS  = $(addprefix $(BUILD)/obj/llhttp/,api.o http.o llhttp.o)
endif

BUILD_PACKAGES := gcc libc6-dev pkg-config librocksdb-dev libnng-dev libmsgpack-dev \
	libroaring-dev libjansson-dev libinih-dev libedit-dev libxxhash-dev \
	libsodium-dev libpcre2-dev libutf8proc-dev libssl-dev zlib1g-dev $(LLHTTP_PACKAGE)
TEST_PACKAGES := check mold openssl xz-utils
FUZZ_PACKAGES := clang libclang-rt-dev
LINT_PACKAGES := clang-format clang-tidy

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wformat=2 \
	$(if $(WERROR),-Werror)
SANITIZER := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer)
LANGUAGE := -std=c11 -D_GNU_SOURCE -I. -Iinclude $(LLHTTP_FLAGS)
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(SANITIZER) -pthread -fPIC -fvisibility=hidden \
	$(CPPFLAGS) $(CFLAGS)
# Relocating a sanitizer's tables would take a quarter of each short command's time.
LINK = $(CC) $(SANITIZER) $(if $(SANITIZE),-no-pie) -pthread $(CFLAGS) $(LDFLAGS) -Wl,--as-needed

# msgpack-c changed its pkg-config name in version 6.
MSGPACK = $(shell pkg-config --libs msgpack-c 2>/dev/null || pkg-config --libs msgpack)
CLIENT_LIBS = $(MSGPACK) -lutf8proc -lssl -lcrypto
LIBS = $(CLIENT_LIBS) $(ROCKSDB) -lroaring -ljansson -linih -ledit -lxxhash -lsodium \
	-lpcre2-8 $(LLHTTP_LIBS) -lz -ldl -lm
ROCKSDB = -lrocksdb

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

PRODUCT := $(filter-out cli/main.c,$(call sources,base profile index coproc rpc apps cli))
CLIENT  := $(call sources,rpc/client rpc/wire) \
	$(addprefix base/,arena.c buffer.c clock.c error.c memory.c text.c)
SUPPORT := $(call sources,tests/support)
FUZZ    := $(filter-out %/main.c,$(call sources,tests/system/fuzz))
SUITE_FILES := $(filter-out tests/system/cluster/%,$(filter %_test.c,$(call sources,tests)))
SUITES  := $(patsubst %_test.c,%,$(notdir $(SUITE_FILES)))
PLUGINS := $(patsubst examples/plugins/%.c,$(BUILD)/plugins/%.so,$(wildcard examples/plugins/*.c))
TEST_PLUGINS := $(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/coproc/plugins/*.c))
TOOLS   := $(patsubst %.c,$(BUILD)/%,examples/music_sample.c packaging/manual.c)
BENCH_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard bench/*.c))
FILES   ?= $(sort $(shell find include base profile index coproc rpc apps cli \
	tests examples bench packaging \
	-name '*.[ch]' 2>/dev/null))

.PHONY: all programs demo install deb test test-install test-interop test-spark fuzz suites \
	torture test-cluster bench bench-tools format lint clean packages
.SECONDARY:
.DELETE_ON_ERROR:
SUBMAKE = $(MAKE) --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(JOBS))

all: packages
	+@$(SUBMAKE) programs

packages:
	@scripts/need-packages $(BUILD_PACKAGES)

programs: $(BUILD)/facet $(BUILD)/$(SONAME) $(BUILD)/libfacet.a $(PLUGINS) $(TOOLS) \
	$(BUILD)/examples/music_app

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(BUILD)/obj/llhttp/%.o: /usr/share/llhttp/%.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -w -c $< -o $@

# The assembler embeds these, so the compiler's list of dependencies misses them.
$(BUILD)/obj/apps/console/console.o: $(wildcard apps/console/static/*.* apps/console/static/*/*)

# RocksDB's own header for this is C++.
$(BUILD)/obj/profile/engine/%.o tidy/profile/engine/%: \
	LANGUAGE += -DROCKSDB_MAJOR=$(firstword $(subst ., ,$(shell pkg-config --modversion rocksdb)))

# Its replacement of write() must end in a jump.
$(BUILD)/obj/profile/engine/rocks/db/failed_append.o: override CFLAGS += -O2

# Everything but main(), for the program, the tests and the benchmarks alike.
$(BUILD)/product.a: $(call objects,$(PRODUCT)) $(LLHTTP_OBJECTS)
	@rm -f $@ && $(AR) qcsT $@ $^

$(BUILD)/support.a: $(call objects,$(SUPPORT) $(FUZZ))
	@rm -f $@ && $(AR) qcsT $@ $^

# In RocksDB's shared library, indirect calls take an eighth of a write's time. So the program takes
# the system's archive, with what the shared library needs. tests/tsan.supp can name only the latter.
ROCKSDB_FILES := $(shell pkg-config --variable=libdir rocksdb 2>/dev/null)/librocksdb
ifeq ($(findstring thread,$(SANITIZE))$(filter /usr/lib/%,$(wildcard $(ROCKSDB_FILES).a)),$(ROCKSDB_FILES).a)
$(BUILD)/facet: ROCKSDB = $(ROCKSDB_FILES).a \
	$(shell objdump -p $(ROCKSDB_FILES).so | awk '/NEEDED +lib/ { print "-l:" $$2 }')
endif

$(BUILD)/facet: $(BUILD)/obj/cli/main.o $(BUILD)/product.a
	@echo "LINK $@"
	@$(LINK) $^ $(LIBS) -o $@

$(BUILD)/$(SONAME): $(call objects,$(CLIENT))
	@$(LINK) -shared -Wl,-soname,$(SONAME) $^ $(CLIENT_LIBS) -o $@
	@ln -sf $(SONAME) $(BUILD)/libfacet.so

# One object, in which every name but the public ones is local.
$(BUILD)/libfacet.a: $(call objects,$(CLIENT))
	@$(LD) -r $^ -o $(BUILD)/libfacet.o && objcopy --localize-hidden $(BUILD)/libfacet.o
	@$(AR) rcs $@ $(BUILD)/libfacet.o

$(PLUGINS): $(BUILD)/plugins/%.so: $(BUILD)/obj/examples/plugins/%.o
	@mkdir -p $(@D)
	@$(LINK) -shared $< -o $@

$(TEST_PLUGINS) $(BUILD)/tests/system/torture/disk.so: $(BUILD)/%.so: $(BUILD)/obj/%.o
	@mkdir -p $(@D)
	@$(LINK) -shared $< -o $@

$(TOOLS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/product.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS) -o $@

# Stock libraries only: the example shows that a client needs nothing of Facet's.
$(BUILD)/examples/music_app: $(BUILD)/obj/examples/music_app.o
	@mkdir -p $(@D)
	@$(LINK) $< -lnng $(MSGPACK) -o $@

demo: all
	@scripts/demo "$$DATA"

# Installation

RELEASE = BUILD=$(BUILD) VERSION=$(VERSION) SONAME=$(SONAME)

install: all
	@DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' LIBDIR='$(LIBDIR)' SYSCONFDIR='$(SYSCONFDIR)' \
		CLIENT_LIBS='$(CLIENT_LIBS)' $(RELEASE) scripts/install

deb: all
	@scripts/need-packages dpkg-dev && rm -rf $(BUILD)/deb
	+@$(SUBMAKE) install DESTDIR=$(BUILD)/deb/root PREFIX=/usr SYSCONFDIR=/etc \
		LIBDIR=/usr/lib/$$(dpkg-architecture -qDEB_HOST_MULTIARCH)
	@$(RELEASE) scripts/deb

test-install: deb
	@scripts/need-packages git man-db systemd
	@$(RELEASE) scripts/test-install

# Tests

# Optimising Check's macros takes longer than running them.
$(BUILD)/obj/tests/%_test.o: override CFLAGS += -O0

# Each suite links the whole product, which takes GNU ld longer than many suites run.
$(BUILD)/tests/%_test: $(BUILD)/obj/tests/%_test.o $(BUILD)/support.a $(BUILD)/product.a
	@mkdir -p $(@D)
	@$(LINK) -fuse-ld=mold $^ $(LIBS) -lnng $$(pkg-config --libs check) -o $@

# ONLY="NAME..." narrows it to those suites, and EXCEPT="NAME..." leaves those out.
CHOSEN = $(filter-out $(EXCEPT),$(or $(ONLY),$(SUITES)))

# Suites often wait for a server or the disk, so two more run than there are cores.
test: JOBS := $(shell expr $(JOBS) + 2)
test: export FACET_TEST_TALLY = $(abspath $(BUILD))/tally
test: packages
	@scripts/need-packages $(TEST_PACKAGES)
	@mkdir -p $(BUILD) && : >"$$FACET_TEST_TALLY"
	+@$(SUBMAKE) --output-sync=target --keep-going suites; status=$$?; \
		scripts/tally "$$FACET_TEST_TALLY" $(CHOSEN) && exit $$status

suites: $(addprefix test-,$(CHOSEN))

suite_program = $(patsubst %.c,$(BUILD)/%,$(filter %/$(1)_test.c,$(SUITE_FILES)))

.SECONDEXPANSION:
# Unless told, ThreadSanitizer would sleep for a second at the end of each test and each server.
$(addprefix test-,$(SUITES)): test-%: $$(call suite_program,$$*) programs $(TEST_PLUGINS)
	@FACET_BUILD=$(abspath $(BUILD)) TSAN_OPTIONS="suppressions=$(abspath tests/tsan.supp) \
		halt_on_error=1 atexit_sleep_ms=0" $<

SHARED_SUITES := model identity query_model segments_model select lastfm
CLUSTER_FILES := $(wildcard tests/system/cluster/*_test.c)
CLUSTER_SUITES := $(SHARED_SUITES) $(CLUSTER_FILES:tests/system/%_test.c=%)

test-cluster: packages
	@scripts/need-packages $(TEST_PACKAGES)
	+@$(SUBMAKE) programs $(CLUSTER_FILES:%.c=$(BUILD)/%) \
		$(foreach suite,$(SHARED_SUITES),$(call suite_program,$(suite)))
	@FACET_BUILD=$(abspath $(BUILD)) scripts/hbase run scripts/test-cluster \
		$(filter-out $(EXCEPT),$(or $(ONLY),$(CLUSTER_SUITES)))

test-interop test-spark: all
	@FACET_BUILD=$(abspath $(BUILD)) scripts/$@

$(BUILD)/fuzz: $(call objects,tests/system/fuzz/main.c $(FUZZ)) $(BUILD)/product.a
	@$(LINK) -fsanitize=fuzzer $^ $(LIBS) -o $@

fuzz: packages
	@scripts/need-packages $(FUZZ_PACKAGES)
	+@$(SUBMAKE) CC=clang CFLAGS='-O1 -g' SANITIZE=fuzzer-no-link,address,undefined \
		BUILD=build/fuzzer build/fuzzer/fuzz
	@JOBS=$(JOBS) scripts/fuzz build/fuzzer/fuzz $(ONLY)

# Each part is a case of the suite, so that they can run side by side.
TORTURE_PARTS := reads-1 reads-2 reads-3 reads-4 jobs standby replica faults recovery full kills-1 \
	kills-2 kills-3 kills-4 power shared controls clock erasure
TORTURE := $(filter-out %/disk.c,$(call sources,tests/system/torture))

$(BUILD)/tests/system/torture/torture: $(call objects,$(TORTURE)) $(BUILD)/support.a $(BUILD)/product.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS) $$(pkg-config --libs check) -o $@

torture: packages
	@scripts/need-packages $(TEST_PACKAGES)
	+@$(SUBMAKE) --output-sync=target --keep-going \
		$(addprefix torture-,$(TORTURE_PARTS) limits)

torture-limits: $(BUILD)/tests/system/limits_test $(BUILD)/facet
	@FACET_BUILD=$(abspath $(BUILD)) FACET_TEST_LONG=1 $<

$(addprefix torture-,$(TORTURE_PARTS)): torture-%: $(BUILD)/tests/system/torture/torture \
		$(BUILD)/tests/system/torture/disk.so $(BUILD)/facet
	@FACET_BUILD=$(abspath $(BUILD)) CK_RUN_CASE=$* $<

# Benchmarks

$(BENCH_TOOLS): $(BUILD)/%: $(BUILD)/obj/%.o $(call objects,$(call sources,bench/support)) \
		$(BUILD)/product.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS) -o $@

bench:
	+@bench/run all $(if $(QUICK),--quick) $(if $(DATA),--data "$$DATA") \
		$(if $(KEEP),--keep "$$KEEP") $(if $(BASELINE),--baseline "$$BASELINE")

bench-tools: all
	+@$(SUBMAKE) $(BENCH_TOOLS)

# Layout and lint

format:
	@scripts/need-packages $(LINT_PACKAGES)
	@clang-format -i $(FILES)

lint: packages
	@scripts/need-packages $(LINT_PACKAGES) $(TEST_PACKAGES)
	@clang-format --dry-run -Werror $(FILES)
	+@$(SUBMAKE) --keep-going $(addprefix tidy/,$(filter %.c,$(FILES)))

tidy/%.c:
	@clang-tidy --quiet $*.c -- $(LANGUAGE) -fno-caret-diagnostics

clean:
	rm -rf build

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
