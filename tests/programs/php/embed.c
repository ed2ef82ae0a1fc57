/* Runs a script through libphp. Its use of the executor's globals moves them into this program. */
#include <sapi/embed/php_embed.h>

__attribute__((noinline)) static void host_runs_script(const char *path)
{
    zend_file_handle file;
    zend_stream_init_filename(&file, path);
    php_execute_script(&file);
    zend_destroy_file_handle(&file);
}

int main(int argc, char **argv)
{
    PHP_EMBED_START_BLOCK(argc - 1, argv + 1)
    host_runs_script(argv[1]);
    PHP_EMBED_END_BLOCK()
    return 0;
}
