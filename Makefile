# The front door. Meson and Ninja do the building.

all: build/build.ninja
	@ninja -C build

build/build.ninja:
	meson setup build

.PHONY: all
