/* An extension for builds of PHP that have neither FFI nor zlib. */
#include <dlfcn.h>
#include <php.h>
#include <zlib.h>

static __thread zval *callable;

static void call_back(void)
{
    zval result;
    if (call_user_function(NULL, NULL, callable, &result, 0, NULL) == SUCCESS)
        zval_ptr_dtor(&result);
}

/* extension_call(LIBRARY, CALLABLE) has the library's c_outer call back. */
static PHP_FUNCTION(extension_call)
{
    static void (*outer)(void (*)(void));
    char *library;
    size_t length;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "sz", &library, &length, &callable) != SUCCESS)
        return;
    if (!outer)
        outer = (void (*)(void (*)(void)))dlsym(dlopen(library, RTLD_NOW), "c_outer");
    outer(call_back);
    RETURN_TRUE;
}

static PHP_FUNCTION(extension_deflate)
{
    char *text;
    size_t length;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "s", &text, &length) != SUCCESS)
        return;
    uLongf size = compressBound(length);
    Bytef *packed = malloc(size);
    compress2(packed, &size, (const Bytef *)text, length, Z_BEST_COMPRESSION);
    free(packed);
    RETURN_LONG((zend_long)size);
}

/* clang-format off */
ZEND_BEGIN_ARG_INFO_EX(any, 0, 0, 0)
ZEND_END_ARG_INFO()

static const zend_function_entry functions[] = {
    PHP_FE(extension_call, any)
    PHP_FE(extension_deflate, any)
    PHP_FE_END
};
/* clang-format on */

static zend_module_entry cases_module_entry = {
    STANDARD_MODULE_HEADER,    "cases", functions, NULL, NULL, NULL, NULL, NULL, "1",
    STANDARD_MODULE_PROPERTIES};

ZEND_GET_MODULE(cases)
