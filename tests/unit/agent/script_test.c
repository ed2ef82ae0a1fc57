#include "agent/script.h"

#include "facts.h"

/* Bars part the words. */
static void check(const char *command, const char *expected)
{
    struct span name = script_name(respelt(command, '|', '\0'));
    if (!span_is(name, expected))
        fail_msg("%s gives \"%.*s\"", command, (int)name.length, name.length ? name.data : "");
}

TEST(the_script_comes_after_the_flags_and_their_values)
{
    check("/usr/bin/python3.13t|-uB|-W|error|-Xdev|/srv/app.py|--key|hush", "app.py");
    check("python|-um|shop.worker|hush", "shop.worker");
    check("python|-mhttp.server", "http.server");
    check("python3|--|/srv/app/", "app");
    check("python3|/usr/bin/gunicorn|-c|conf.py", "gunicorn");
    check("ruby3.1|-Ilib|-r|json|-W0|--yjit|--disable|gems|bin/rails|-e|production", "rails");
    check("ruby|-Ke|-S|rake", "rake");
    check("perl|-wT|-Mfeature=say|-I|lib|report", "report");
    check("php8.2|-d|a=b|-n|artisan|queue:work", "artisan");
    check("php|-S|127.0.0.1:80|-t|www|router.php", "router.php");
    check("php|-f|cron.php|--|hush", "cron.php");
    check("node|--max-old-space-size=99|-r|./tracing.js|--no-warnings|dist/server", "server");
    check("java|-Xmx1g|-Dkey=hush|-jar|/opt/shop.jar|hush", "shop.jar");
    check("java|-cp|a.jar:b.jar|--add-opens|a/b=c|com.shop.Main|hush", "com.shop.Main");
    check("java|-p|mods|--module=shop/com.shop.Main", "com.shop.Main");
    check("java|@flags|-jar|shop.jar", "shop.jar");
    check("dotnet|/app/Shop.dll|hush", "Shop.dll");
    check("dotnet|exec|--depsfile|a.json|Shop.dll", "Shop.dll");
    check("/bin/bash|-euo|pipefail|deploy.sh|hush", "deploy.sh");
}

TEST(an_inline_program_and_its_arguments_name_nothing)
{
    check("python3|-c|hush|hush.py", "python3");
    check("python3|-Ichush|hush.py", "python3");
    check("python3|-|hush.py", "python3");
    check("python3|-Zc|hush.py", "python3");
    check("ruby|-ne|hush|hush.rb", "ruby");
    check("ruby|-W0e|hush|hush.rb", "ruby");
    check("ruby|-0e|hush|hush.rb", "ruby");
    check("perl|-lane|hush|hush.pl", "perl");
    check("perl|-0777pe|hush|hush.pl", "perl");
    check("perl|-de|hush", "perl");
    check("php|-r|hush|hush.php", "php");
    check("php|--|hush.php", "php");
    check("node|-e|hush|hush.js", "node");
    check("node|--eval=hush|hush.js", "node");
    check("node|--print|hush.js", "node");
    check("sh|-ec|hush|hush.sh", "sh");
    check("bash|+x|-c|hush", "bash");
    check("bash|-s|hush", "bash");
    check("bash|/dev/fd/63", "bash");
    check("dotnet|run|hush.dll", "dotnet");
    check("dotnet|ef|hush", "dotnet");
}

TEST(after_an_unknown_flag_only_a_plain_script_counts)
{
    check("node|--new-flag|hush|app.js", "node");
    check("node|--new-flag|app.js", "app.js");
    check("node|--trace-event-categories|hush|app.js", "node");
    check("java|--new-flag|hush|Main", "java");
    check("java|@flags|hush", "java");
    check("java|@flags|-m|hush", "java");
}

TEST(a_title_and_a_compiled_program_have_no_script)
{
    check("puma 6.4 (tcp://hush) [shop]|||", "");
    check("ruby worker --key /a/python|hush", "");
    check("php-fpm8.2|hush", "");
    check("shred|hush", "");
    check("nodemon|hush", "");
    check("", "");
    check("python3|job --key=hush", "python3");
    check("python3|||hush", "python3");
    check("python3|-m", "python3");
}

static void read_words(struct span words)
{
    struct span name = script_name(words);
    assert_true(!name.length ||
                (name.data >= words.data && name.data + name.length <= words.data + words.length));
}

TEST(any_words_are_safe)
{
    damage(respelt("ruby|-W0|-Ilib|--enable=a|-r|b|--|/a/b.rb|c", '|', '\0'), read_words);
    damage(respelt("java|@a|-cp|b|--module=c/d|-jar|e.jar", '|', '\0'), read_words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_script_comes_after_the_flags_and_their_values),
        cmocka_unit_test(an_inline_program_and_its_arguments_name_nothing),
        cmocka_unit_test(after_an_unknown_flag_only_a_plain_script_counts),
        cmocka_unit_test(a_title_and_a_compiled_program_have_no_script),
        cmocka_unit_test(any_words_are_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
