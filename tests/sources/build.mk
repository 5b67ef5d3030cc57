# The server inside the tests' images: one for an image with glibc, and one that needs no library.
TINY_SERVER := $(call objects,tests/sources/tiny_server.c)
TEST_PRODUCTS += $(BUILD)/tests/sources/tiny-dynamic $(BUILD)/tests/sources/tiny-static

$(BUILD)/tests/sources/tiny-dynamic: $(TINY_SERVER)
	@mkdir -p $(@D)
	$(LINK_PROGRAM) -o $@ $^ -ljansson

$(BUILD)/tests/sources/tiny-static: $(TINY_SERVER)
	@mkdir -p $(@D)
	$(CC) -static -s $(LINK_FLAGS) -o $@ $^ -ljansson
