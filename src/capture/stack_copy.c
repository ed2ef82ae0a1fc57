#include "capture/stack_copy.h"

#include "capture/target_memory.h"

/* The host of capture/stack_choice.h and capture/context_reader.h. */
#define STACK_INLINE static inline
#define STACK_FUNCTION static
#define STACK_LOOP
#define STACK_OPAQUE(variable) (void)(variable)

struct copying {
    struct stack_request request; /* first, so that it leads back here */
    uint32_t tid;
    struct stack_copy *copy;
};

static struct copying *unwrap(struct stack_request *request)
{
    return (struct copying *)request;
}

static bool stack_read(struct stack_request *request, void *to, size_t size, uint64_t address)
{
    return target_read(unwrap(request)->tid, address, to, size);
}

/* The buffer may yet move, so pieces get their pointers at the end. */
static bool add_piece(struct stack_request *request, uint64_t address, size_t size)
{
    struct stack_copy *copy = unwrap(request)->copy;
    if (!stack_read(request, strbuf_reserve(&copy->bytes, size), size, address))
        return false;
    strbuf_set_length(&copy->bytes, copy->bytes.length + size);
    vector_push(&copy->pieces, (struct memory_copy){address, {NULL, size}});
    return true;
}

static int stack_copy(struct stack_request *request, uint64_t sp, uint64_t top)
{
    uint64_t start = (sp - ARCH_RED_ZONE) & ~UINT64_C(7);
    uint64_t end = MIN(top, start + STACK_MAX_COPY);
    if (start >= end || add_piece(request, start, end - start))
        return 0;
    /* We can fault pages in, so one that fails is where the stack ends; or before it begins. */
    while (start < end) {
        uint64_t next = MIN((start | (ARCH_PAGE_SIZE - 1)) + 1, end);
        if (next <= start || (!add_piece(request, start, next - start) && next > sp))
            break;
        start = next;
    }
    return 0;
}

static int stack_copy_links(struct stack_request *request, uint64_t fp)
{
    const struct strbuf *bytes = &unwrap(request)->copy->bytes;
    uint64_t link[2];
    for (int i = 0; i < STACK_MAX_LINKS && add_piece(request, fp, sizeof(link)); i++) {
        memcpy(link, bytes->data + bytes->length - sizeof(link), sizeof(link));
        if (link[0] <= fp)
            break;
        fp = link[0];
    }
    return 0;
}

/* We do not know, and a copy that goes too far costs only time. */
static bool stack_mapping_reaches(uint64_t sp UNUSED, uint64_t top UNUSED)
{
    return true;
}

#include "capture/stack_choice.h"

static struct stack_request *context_request(struct context_reading *reading)
{
    return ((struct stack_copy *)(void *)((char *)reading - offsetof(struct stack_copy, context)))
        ->request;
}

#include "capture/context_reader.h"

void stack_copy_deinit(struct stack_copy *copy)
{
    strbuf_deinit(&copy->bytes);
    vector_deinit(&copy->pieces);
}

void stack_copy_take(struct stack_copy *copy, struct stack_request request,
                     struct snapshot *snapshot)
{
    strbuf_set_length(&copy->bytes, 0);
    copy->pieces.count = 0;
    request.sp = snapshot->registers[ARCH_SP];
    request.fp = snapshot->registers[ARCH_FP];
    request.goroutine = snapshot->registers[ARCH_GOROUTINE_REGISTER];
    struct copying copying = {request, snapshot->tid, copy};
    copy_user_stacks(&copying.request);

    const char *data = copy->bytes.data;
    vector_for_each(piece, &copy->pieces) {
        piece->bytes.data = data;
        data += piece->bytes.length;
    }
    snapshot->copies = copy->pieces.items;
    snapshot->copy_count = copy->pieces.count;
    snapshot->resume_pc = copying.request.resume_pc;
    snapshot->resume_sp = copying.request.resume_sp;
    snapshot->resume_link = copying.request.resume_link;
}

void stack_copy_take_context(struct stack_copy *copy, const struct context_setup *setup,
                             uint64_t thread_pointer, struct snapshot *snapshot)
{
    if (!setup->places[0].model)
        return;
    struct copying copying = {.tid = snapshot->tid};
    struct context_head *head = &copy->context.head;
    *head = (struct context_head){0, context_token(setup)};
    uint64_t address = 0;
    for (size_t i = 0; i < CONTEXT_PLACES && setup->places[i].model && !address; i++) {
        address = context_find(&copying.request, &setup->places[i], thread_pointer,
                               snapshot->registers[ARCH_GOROUTINE_REGISTER],
                               snapshot->registers[ARCH_SP]);
        head->model = address ? (uint8_t)setup->places[i].model : CONTEXT_NONE;
    }
    copy->request = &copying.request;
    if (address)
        context_copy(&copy->context, address);
    copy->request = NULL;
    snapshot->context = (struct span){(const char *)head, sizeof(*head) + head->size};
}
