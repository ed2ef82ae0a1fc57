# The front door. Meson and Ninja do the building; docs/development.md describes each target.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# Debian's own Python, which sees the packages that apt installs.
PYTHON ?= /usr/bin/python3
PYTEST = $(PYTHON) -m pytest -q -ra -p no:cacheprovider

# bpftool is in sbin, which an ordinary user's PATH lacks.
export PATH := $(PATH):/usr/sbin:/sbin

# Prerequisites run in the order written: packages first. Ninja uses every core by itself.
.NOTPARALLEL:
.PHONY: all arm64 bench clean deb demo example format fuzz install lint test test-browser \
	test-e2e test-matrix test-sanitized test-unit

all: build/build.ninja
	@ninja -C build smolder shims

build/build.ninja:
	@meson setup build || { scripts/install-deps --check build; exit 1; }

build-asan/build.ninja:
	@meson setup build-asan -Db_sanitize=address,undefined -Doptimization=1 \
		-Dc_args=-fno-sanitize-recover=undefined

# A cross build, against Debian's arm64 libraries.
arm64: needs-cross
	@scripts/arm64-root --build
	@test -e build/arm64/out/build.ninja || meson setup build/arm64/out \
		--cross-file build/arm64/root.ini --cross-file scripts/arm64.ini
	@ninja -C build/arm64/out smolder shims

# The linters and the browser driver. The page's bundle installs its own two packages in build/.
NODE_TOOLS = web/node_modules/.package-lock.json
$(NODE_TOOLS): web/package-lock.json
	npm --prefix web ci

# Other people's clients, which the end-to-end tests run against the server.
CLIENTS = tests/clients/node_modules/.package-lock.json
$(CLIENTS): tests/clients/package-lock.json
	npm --prefix tests/clients ci

needs-%:
	@scripts/install-deps build $*

example: all
	@ninja -C build checkout

demo: needs-demo example
	@exec scripts/demo

test: needs-test test-unit test-sanitized test-e2e test-browser

# A build that was set up before cmocka was installed has no tests, so look for it again.
define run_unit_tests
	@meson test -C $(1) --no-rebuild --list | grep -q / || meson setup --reconfigure $(1)
	meson test -C $(1) --print-errorlogs
endef

test-unit: all
	$(call run_unit_tests,build)

test-sanitized: build-asan/build.ninja
	$(call run_unit_tests,build-asan)

# These run no profiler and measure nothing, so they can share the machine. The rest run one by one.
SIDE_BY_SIDE = $(wildcard $(patsubst %,tests/e2e/test_%.py,bpf_limits client corpus export \
	format_callgrind format_firefox format_otlp format_speedscope format_text format_trace_event \
	helm help install_deps layers mcp_* openapi querier scrape serve_* svg symbols timeline top view))

test-e2e: example $(CLIENTS)
	@$(PYTEST) --numprocesses $$(($$(nproc) + 1)) --maxprocesses 8 --dist loadfile $(SIDE_BY_SIDE)
	@$(PYTEST) tests/e2e $(addprefix --ignore=,$(SIDE_BY_SIDE))

test-browser: example $(NODE_TOOLS)
	npm --prefix web test

test-matrix: needs-test needs-matrix all arm64
	$(PYTEST) tests/matrix

# Five minutes a reader. `scripts/fuzz` takes a time and names.
fuzz: needs-fuzz
	JOBS=$$(nproc) scripts/fuzz 300

lint: needs-lint all $(NODE_TOOLS)
	@scripts/lint

format: needs-lint $(NODE_TOOLS)
	@scripts/lint --fix

bench: needs-bench all $(NODE_TOOLS)
	$(PYTHON) bench/run.py

install_output = build/smolder $(1) | install -D -m 644 /dev/stdin "$(DESTDIR)$(PREFIX)/share/$(2)"

install: all
	install -D -m 755 build/smolder "$(DESTDIR)$(PREFIX)/bin/smolder"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" shims/markers/smolder.h
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" build/shims/libsmolder-markers.so.0 \
		build/shims/libsmolder-markers.a
	ln -sf libsmolder-markers.so.0 "$(DESTDIR)$(LIBDIR)/libsmolder-markers.so"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/smolder/skills/smolder" skills/smolder/SKILL.md
	$(call install_output,man,man/man1/smolder.1)
	$(call install_output,completion bash,bash-completion/completions/smolder)
	$(call install_output,completion zsh,zsh/site-functions/_smolder)
	$(call install_output,completion fish,fish/vendor_completions.d/smolder.fish)

deb: needs-deb all
	@deploy/make-deb

clean:
	rm -rf build build-asan build-fuzz web/node_modules tests/clients/node_modules
