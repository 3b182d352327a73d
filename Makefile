# make            build/rackwake and build/rackwake-lab
# make demo       bring up a rack of VMs
# make sim        bring up a simulated site of 511 hosts through MAAS
# make test       every test; make test-fast leaves the VMs out
# make lint       clang-format, clang-tidy, shellcheck and ruff

BUILD ?= build
CFLAGS ?= -O2 -g
PYTHON = /usr/bin/python3
JOBS = -j$(shell nproc)

LIBRARIES = glib-2.0 jansson yaml-0.1 libcurl libssh libmicrohttpd sqlite3 libxml-2.0
INCLUDES = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES) 2>/dev/null))
SOURCE_FLAGS = -std=c11 -D_GNU_SOURCE -I. $(INCLUDES)
WARNINGS = -Wall -Wextra -Werror -Wshadow -Wmissing-prototypes -Wvla
# With a thousand threads, glibc's malloc takes a third of the CPU time. A sanitizer brings its own.
ALLOCATOR = $(if $(findstring -fsanitize,$(CFLAGS)),,-ljemalloc)
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--no-as-needed $(ALLOCATOR) -Wl,--as-needed -o $@ $^ -lm
SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(addsuffix /*.c,$1)))
BASE = $(call objects,base) $(BUILD)/obj/templates.o
CORE = $(call objects,inventory pool redfish validate validate/* provision provision/*) $(BASE)
UNIT_TESTS = $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
C_FILES = $(filter-out build/%,$(wildcard */*.[ch] */*/*.[ch]))

.PHONY: all packages sanitized unit-tests demo sim sim-seeds test test-fast lint format docs clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/rackwake $(BUILD)/rackwake-lab

$(BUILD)/rackwake: $(call objects,cli) $(CORE)
	$(LINK) $(shell pkg-config --libs $(LIBRARIES))

$(BUILD)/rackwake-lab: $(call objects,vm-lab vm-lab/*) $(BASE)
	$(LINK) $(shell pkg-config --libs $(LIBRARIES) libvirt)

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(CORE)
	@mkdir -p $(@D)
	$(LINK) $(shell pkg-config --libs $(LIBRARIES) cmocka)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(CC) $(SOURCE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/templates.o: $(wildcard templates/*) scripts/embed.sh
	@mkdir -p $(@D)
	@sh scripts/embed.sh $(wildcard templates/*) >$(@:.o=.c)
	@$(CC) $(SOURCE_FLAGS) $(CFLAGS) -c -o $@ $(@:.o=.c)

packages:
	@sh scripts/install-packages.sh

unit-tests: $(UNIT_TESTS)

sanitized: packages
	@$(MAKE) -s $(JOBS) BUILD=build/sanitized CFLAGS='$(SANITIZE)' all unit-tests

demo: packages
	@$(MAKE) -s $(JOBS) all
	@sh examples/demo/run.sh

sim: packages
	@$(MAKE) -s $(JOBS) all
	@sh examples/sim/run.sh $(SEED)

sim-seeds: packages
	@$(MAKE) -s $(JOBS) all
	RACKWAKE_BUILD=build $(PYTHON) -m pytest -rP --show-capture=stdout -m seeds

test-fast: sanitized
	$(PYTHON) -m pytest -n 4 -m 'not (vm or slow or seeds)'

test: test-fast
	$(PYTHON) -m pytest -n 2 -m slow
	build/sanitized/rackwake image --kernel cloud
	$(PYTHON) -m pytest -n 2 --dist loadfile -m vm

lint: packages
	clang-format --dry-run -Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | xargs -P $(shell nproc) -n 8 sh -c 'clang-tidy --quiet "$$@" -- $(SOURCE_FLAGS)' sh
	shellcheck .ci/run scripts/*.sh templates/*.sh examples/*/*.sh
	ruff check tests
	ruff format --check tests

format:
	clang-format -i $(C_FILES)
	ruff format tests

docs:
	sh scripts/findings-page.sh >docs/findings.md

clean:
	rm -rf build

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
