#include "unwind/address_space.h"

#include "../unit.h"

TEST(the_latest_mapping_of_each_address_wins)
{
    enum {
        SIZE = 64
    };
    struct module modules[3] = {0};
    struct module *owners[SIZE] = {0};
    uint64_t biases[SIZE] = {0};
    struct address_space space = {0};
    uint64_t seed = 4;
    for (uint64_t round = 1; round < 2000; round++) {
        uint64_t start = random_below(&seed, SIZE);
        uint64_t length = random_below(&seed, 12);
        struct mapping mapping = {start, MIN(start + length, SIZE), round, &modules[round % 3]};
        address_space_map(&space, mapping);
        for (uint64_t address = 0; address < SIZE; address++) {
            if (address >= mapping.start && address < mapping.end) {
                owners[address] = mapping.module;
                biases[address] = round;
            }
            const struct mapping *found = address_space_find(&space, address);
            assert_ptr_equal(found ? found->module : NULL, owners[address]);
            assert_int_equal(found ? found->bias : 0, biases[address]);
        }
    }
    struct address_space copy = {0};
    address_space_copy(&space, &copy);
    assert_int_equal(modules[0].users + modules[1].users + modules[2].users,
                     2 * space.mappings.count);
    address_space_deinit(&space);
    address_space_deinit(&copy);
    assert_int_equal(modules[0].users + modules[1].users + modules[2].users, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_latest_mapping_of_each_address_wins)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
