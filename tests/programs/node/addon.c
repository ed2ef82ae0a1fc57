/* An addon whose `outer(f)` calls c_outer, that c_inner, and that `f`. It needs no headers. */
#include <stddef.h>

typedef void *(*callback)(void *env, void *info);

int napi_call_function(void *env, void *self, void *function, size_t count, void **arguments,
                       void **result);
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self,
                     void **data);
int napi_create_function(void *env, const char *name, size_t length, callback function, void *data,
                         void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);

__attribute__((noipa)) static void *c_inner(void *env, void *self, void *function)
{
    void *result = NULL;
    /* As any code without frame pointers may. */
    __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp");
    return napi_call_function(env, self, function, 0, NULL, &result) ? NULL : result;
}

static void *c_outer(void *env, void *info)
{
    size_t count = 1;
    void *function;
    void *self;
    napi_get_cb_info(env, info, &count, &function, &self, NULL);
    return c_inner(env, self, function) ? self : NULL;
}

void *napi_register_module_v1(void *env, void *exports);

void *napi_register_module_v1(void *env, void *exports)
{
    void *function;
    napi_create_function(env, "outer", 5, c_outer, NULL, &function);
    napi_set_named_property(env, exports, "outer", function);
    return exports;
}
