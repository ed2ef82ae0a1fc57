/* A C extension. It declares the little that it needs, so that one build suits every release. */
#include "../callback.c" // NOLINT(bugprone-suspicious-include): its frames are the ones tested

typedef unsigned long value;
typedef value (*block)(value item, value data, int count, const value *items, value given);

extern value rb_cObject;
value rb_intern(const char *name);
value rb_define_module(const char *name);
void rb_define_singleton_method(value object, const char *name, void *function, int arguments);
value rb_funcallv(value receiver, value method, int count, const value *arguments);
value rb_block_call(value receiver, value method, int count, const value *arguments, block function,
                    value data);
value rb_ensure(value (*body)(value), value argument, value (*after)(value), value after_argument);
value rb_str_buf_new(long size);
void Init_extension(void);

#define KEEP_FRAME() __asm__ volatile("")

static void call_ruby(void)
{
    rb_funcallv(rb_cObject, rb_intern("inner"), 0, 0);
    KEEP_FRAME();
}

static value call_inner(value self)
{
    c_outer(call_ruby);
    return self;
}

static value sort_one(value item, value data, int count, const value *items, value given)
{
    (void)data, (void)count, (void)items, (void)given;
    rb_funcallv(item, rb_intern("sort"), 0, 0);
    return item;
}

static value sort_all(value arrays)
{
    rb_block_call(arrays, rb_intern("each"), 0, 0, sort_one, 0);
    return arrays;
}

static value do_nothing(value argument)
{
    return argument;
}

/* C calls C through the interpreter twice over, with no Ruby code between. */
static value sort_each(value self, value arrays)
{
    rb_ensure(sort_all, arrays, do_nothing, self);
    return self;
}

static value make_strings(value self)
{
    for (int i = 0; i < 10000; i++)
        rb_str_buf_new(1000);
    return self;
}

static value litter(value self)
{
    rb_ensure(make_strings, self, do_nothing, self);
    return self;
}

void Init_extension(void)
{
    value module = rb_define_module("Extension");
    rb_define_singleton_method(module, "call_inner", call_inner, 0);
    rb_define_singleton_method(module, "sort_each", sort_each, 1);
    rb_define_singleton_method(module, "litter", litter, 0);
}
