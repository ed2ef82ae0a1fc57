#include "agent/spool.h"

#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include "base/file.h"
#include "batches.h"

#define SPOOL(name, ...) CLEANUP(spool_destroyp) struct spool *name = open_spool(__VA_ARGS__)
#define BLOCKS(count) ((uint64_t)(count)*SPOOL_BLOCK)

static struct spool *open_spool(uint64_t max_size, const char *server)
{
    return spool_create(&(struct spool_options){{scratch, server}, max_size});
}

/* As an agent would that ends while its server is away. Blanks part the batches. */
static void leave(const char *batches, const char *server)
{
    SPOOL(spool, MiB(1), server);
    struct span rest = span_of(batches);
    for (struct span keys; span_split(&rest, ' ', &keys);) {
        CLEANUP(freep) char *text = xasprintf("%.*s", (int)keys.length, keys.data);
        add(spool, text);
    }
}

static void overwrite(struct path path, off_t offset, const void *bytes, size_t length)
{
    CLEANUP(closep) int fd = open(path.text, O_WRONLY);
    assert_int_equal(pwrite(fd, bytes, length, offset), length);
}

TEST(the_newest_batch_goes_first_and_then_the_rest_by_age)
{
    SPOOL(spool, MiB(1), NULL);
    add(spool, "ab");
    add(spool, "cd");
    add(spool, "ef");
    assert_int_equal(spool_counts(spool).waiting_profiles, 6);
    assert_int_equal(take(spool, PARCEL_DELIVERED), 'e');
    assert_int_equal(take(spool, PARCEL_DELIVERED), 'f');
    assert_null(spool_take(spool, SPOOL_FRESH));
    assert_int_equal(take(spool, PARCEL_DELIVERED), 'a');
    add(spool, "g");
    assert_drains(spool, "gbcd");
    assert_int_equal(spool_counts(spool).waiting_bytes, 0);
    assert_int_equal(spool_counts(spool).dropped_profiles, 0);
    assert_int_equal(count_files("*"), 0);
}

TEST(a_failed_profile_goes_last_and_a_postponed_one_keeps_its_place)
{
    leave("ab c", NULL);
    SPOOL(spool, MiB(1), NULL);
    assert_int_equal(take(spool, PARCEL_POSTPONED), 'a');
    assert_int_equal(take(spool, PARCEL_FAILED), 'a');
    assert_int_equal(take(spool, PARCEL_REJECTED), 'c');
    assert_drains(spool, "ba");
    assert_int_equal(spool_counts(spool).dropped_profiles, 1);
    assert_int_equal(spool_counts(spool).dropped_samples, 10);
}

TEST(a_full_spool_drops_the_oldest_but_not_the_one_being_sent)
{
    SPOOL(spool, BLOCKS(3), NULL);
    add(spool, "a");
    assert_non_null(spool_take(spool, SPOOL_ANY));
    add(spool, "bc");
    add(spool, "d");
    add(spool, "e");
    spool_settle(spool, PARCEL_POSTPONED);
    assert_int_equal(count_files("*"), 3);
    assert_int_equal(spool_counts(spool).dropped_profiles, 2);
    assert_int_equal(spool_counts(spool).dropped_samples, 20);
    assert_drains(spool, "ead");
}

TEST(only_what_was_not_delivered_counts_as_dropped)
{
    SPOOL(spool, BLOCKS(1), NULL);
    add(spool, "abc");
    take(spool, PARCEL_DELIVERED);
    add(spool, "d");
    assert_int_equal(spool_counts(spool).dropped_samples, 20);
    assert_drains(spool, "d");
}

TEST(a_lower_limit_applies_at_the_next_start)
{
    leave("a b c", NULL);
    SPOOL(spool, BLOCKS(2), NULL);
    assert_int_equal(spool_counts(spool).dropped_profiles, 1);
    assert_drains(spool, "bc");
}

TEST(a_batch_larger_than_the_spool_is_still_offered_and_pushes_out_no_file)
{
    SPOOL(spool, BLOCKS(2), NULL);
    add(spool, "a");
    add_sized(spool, "b", BLOCKS(3));
    assert_int_equal(spool_counts(spool).profiles_in_memory, 1);
    assert_drains(spool, "ba");
}

TEST(memory_and_the_number_of_batches_are_bounded)
{
    SPOOL(spool, 0, NULL);
    for (char key[] = "a"; *key <= 'j'; ++*key)
        add_sized(spool, key, MiB(1));
    assert_int_equal(count_files("*"), 0);
    assert_in_range(spool_counts(spool).waiting_bytes, MiB(7), SPOOL_MEMORY_LIMIT);
    assert_drains(spool, "jdefghi");
    for (int i = 0; i < SPOOL_MAX_BATCHES + 5; i++)
        add(spool, "k");
    assert_int_equal(spool_counts(spool).dropped_profiles, 3 + 5);
    spool_finish(spool);
    assert_int_equal(spool_counts(spool).dropped_profiles, 3 + 5 + SPOOL_MAX_BATCHES);
}

TEST(profiles_move_from_memory_once_the_folder_can_be_made)
{
    struct path folder = in_scratch("in-the-way/spool");
    assert_ok(file_write(in_scratch("in-the-way").text, span_of("")));
    CLEANUP(spool_destroyp)
    struct spool *spool = spool_create(&(struct spool_options){{folder.text}, MiB(1)});
    add(spool, "a");
    assert_int_equal(spool_counts(spool).profiles_in_memory, 1);
    unlink(in_scratch("in-the-way").text);
    add(spool, "b");
    assert_int_equal(spool_counts(spool).profiles_in_memory, 0);
    struct stat status;
    assert_int_equal(stat(folder.text, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0700);
    assert_int_equal(stat(nth_file("in-the-way/spool/*.spool", 1).text, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_drains(spool, "ba");
}

TEST(a_deleted_folder_is_made_again_and_its_profiles_are_counted)
{
    SPOOL(spool, MiB(1), NULL);
    add(spool, "ab");
    remove_scratch(NULL);
    add(spool, "c");
    assert_int_equal(count_files("*.spool"), 1);
    assert_drains(spool, "c");
    assert_int_equal(spool_counts(spool).dropped_profiles, 2);
}

TEST(damaged_files_are_set_aside_and_counted)
{
    leave("a b c d e", NULL);
    overwrite(nth_file("*", 0), 0, "?", 1);
    overwrite(nth_file("*", 2), 100, "?", 1);
    assert_int_equal(truncate(nth_file("*", 3).text, 60), 0);
    SPOOL(spool, MiB(1), NULL);
    assert_drains(spool, "be");
    assert_int_equal(spool_counts(spool).damaged_files, 3);
    assert_int_equal(spool_counts(spool).dropped_samples, 20);
    assert_int_equal(count_files("*"), 3);
    assert_int_equal(count_files("*.damaged"), 3);
}

TEST(damaged_files_are_bounded_and_are_the_first_to_make_room)
{
    leave("a a a a a a a a a a a a a a a a a a a a", NULL);
    for (size_t i = 0; i < 20; i++)
        assert_int_equal(truncate(nth_file("*", i).text, 1), 0);
    spool_destroy(open_spool(MiB(1), NULL));
    assert_int_equal(count_files("*"), SPOOL_MAX_DAMAGED);
    SPOOL(spool, BLOCKS(3), NULL);
    add(spool, "b");
    add(spool, "c");
    assert_int_equal(count_files("*.damaged"), 1);
    assert_int_equal(spool_counts(spool).damaged_files, 0);
    assert_drains(spool, "cb");
}

TEST(later_versions_and_strangers_are_left_alone_even_by_a_full_spool)
{
    leave("a", NULL);
    struct path later = nth_file("*", 0);
    uint32_t version[2] = {SPOOL_VERSION + 1};
    version[1] = libdeflate_crc32(libdeflate_crc32(0, "SMOLSPL\n", 8), version, 4);
    overwrite(later, 8, version, sizeof(version));
    assert_ok(file_write(in_scratch("notes.spool").text, span_of("mine")));
    assert_int_equal(symlink("notes.spool", in_scratch("0000000000000001-00000001.spool").text), 0);
    assert_int_equal(mkfifo(in_scratch("0000000000000002-00000001.spool").text, 0600), 0);
    SPOOL(spool, BLOCKS(1), NULL);
    add(spool, "b");
    add(spool, "c");
    assert_drains(spool, "c");
    assert_int_equal(spool_counts(spool).damaged_files, 0);
    assert_int_equal(count_files("*.spool"), 4);
    assert_int_equal(access(later.text, F_OK), 0);
}

TEST(agents_that_share_a_folder_keep_apart_until_one_ends)
{
    SPOOL(first, MiB(1), NULL);
    add(first, "a");
    SPOOL(second, MiB(1), NULL);
    SPOOL(third, MiB(1), NULL);
    add(second, "b");
    add(third, "c");
    assert_drains(second, "b");
    spool_destroy(MOVE(first));
    add(second, "d");
    assert_drains(second, "da");
    spool_destroy(MOVE(third));
    SPOOL(fourth, MiB(1), NULL);
    assert_drains(fourth, "c");
}

TEST(profiles_for_a_server_that_has_taken_one_go_to_no_other)
{
    {
        SPOOL(spool, MiB(1), "http://me:secret@one.test:4747/");
        add(spool, "ab");
        take(spool, PARCEL_DELIVERED);
    }
    assert_int_equal(count_files("to-one.test_4747-*/*.spool"), 1);
    SPOOL(other, MiB(1), "http://two.test:4747");
    assert_drains(other, "");
    SPOOL(other_path, MiB(1), "http://one.test:4747/team");
    assert_drains(other_path, "");
    SPOOL(same, MiB(1), "https://one.test:4747");
    assert_drains(same, "ab");
}

TEST(profiles_for_a_url_that_never_worked_follow_its_correction)
{
    SPOOL(running, MiB(1), "http://busy.test");
    add(running, "z");
    leave("a b", "http://tpyo.test");
    SPOOL(spool, MiB(1), "http://typo.test");
    assert_drains(spool, "ab");
    assert_drains(running, "z");
}

static struct error *default_path_of(uid_t user, char **path)
{
    uid_t own = geteuid();
    free(MOVE(*path));
    assert_int_equal(seteuid(own == 0 ? user : own), 0);
    struct error *error = spool_default_path(path);
    assert_int_equal(seteuid(own), 0);
    return error;
}

TEST(the_default_is_the_systems_for_root_and_the_state_folder_for_others)
{
    CLEANUP(freep) char *path = NULL;
    setenv("HOME", "/home/me", true);
    setenv("XDG_STATE_HOME", "/state", true);
    assert_ok(default_path_of(0, &path));
    assert_string_equal(path, geteuid() == 0 ? "/var/lib/smolder/spool" : "/state/smolder/spool");
    assert_ok(default_path_of(65534, &path));
    assert_string_equal(path, "/state/smolder/spool");
    setenv("XDG_STATE_HOME", "relative", true);
    assert_ok(default_path_of(65534, &path));
    assert_string_equal(path, "/home/me/.local/state/smolder/spool");
    unsetenv("HOME");
    assert_fails(default_path_of(65534, &path), ERROR_NOT_FOUND, "HOME");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(the_newest_batch_goes_first_and_then_the_rest_by_age),
        IN_SCRATCH(a_failed_profile_goes_last_and_a_postponed_one_keeps_its_place),
        IN_SCRATCH(a_full_spool_drops_the_oldest_but_not_the_one_being_sent),
        IN_SCRATCH(only_what_was_not_delivered_counts_as_dropped),
        IN_SCRATCH(a_lower_limit_applies_at_the_next_start),
        IN_SCRATCH(a_batch_larger_than_the_spool_is_still_offered_and_pushes_out_no_file),
        IN_SCRATCH(memory_and_the_number_of_batches_are_bounded),
        IN_SCRATCH(profiles_move_from_memory_once_the_folder_can_be_made),
        IN_SCRATCH(a_deleted_folder_is_made_again_and_its_profiles_are_counted),
        IN_SCRATCH(damaged_files_are_set_aside_and_counted),
        IN_SCRATCH(damaged_files_are_bounded_and_are_the_first_to_make_room),
        IN_SCRATCH(later_versions_and_strangers_are_left_alone_even_by_a_full_spool),
        IN_SCRATCH(agents_that_share_a_folder_keep_apart_until_one_ends),
        IN_SCRATCH(profiles_for_a_server_that_has_taken_one_go_to_no_other),
        IN_SCRATCH(profiles_for_a_url_that_never_worked_follow_its_correction),
        cmocka_unit_test(the_default_is_the_systems_for_root_and_the_state_folder_for_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
