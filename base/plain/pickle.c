/* Python's pickle is a program for a stack machine. This runs only those of its opcodes that make plain data.
 */
#include "base/plain/store.h"

#define CUT_SHORT "it is cut short"

enum {
    OP_MARK = '(',
    OP_EMPTY_TUPLE = ')',
    OP_STOP = '.',
    OP_BINFLOAT = 'G',
    OP_BININT = 'J',
    OP_BININT1 = 'K',
    OP_BININT2 = 'M',
    OP_NONE = 'N',
    OP_BINUNICODE = 'X',
    OP_EMPTY_LIST = ']',
    OP_APPEND = 'a',
    OP_APPENDS = 'e',
    OP_BINGET = 'h',
    OP_LONG_BINGET = 'j',
    OP_BINPUT = 'q',
    OP_LONG_BINPUT = 'r',
    OP_SETITEM = 's',
    OP_TUPLE = 't',
    OP_SETITEMS = 'u',
    OP_EMPTY_DICT = '}',
    OP_PROTO = 0x80,
    OP_TUPLE1 = 0x85,
    OP_TUPLE2 = 0x86,
    OP_TUPLE3 = 0x87,
    OP_NEWTRUE = 0x88,
    OP_NEWFALSE = 0x89,
    OP_LONG1 = 0x8a,
    OP_SHORT_BINUNICODE = 0x8c,
    OP_MEMOIZE = 0x94,
    OP_FRAME = 0x95,
};

/* The bytes of the number that follows an opcode. */
static const guint8 argument_bytes[256] = {
    [OP_BININT1] = 1,     [OP_BINGET] = 1,           [OP_BINPUT] = 1,   [OP_PROTO] = 1, [OP_LONG1] = 1,
    [OP_BININT2] = 2,     [OP_SHORT_BINUNICODE] = 1, [OP_BININT] = 4,   [OP_FRAME] = 8, [OP_BINUNICODE] = 4,
    [OP_LONG_BINGET] = 4, [OP_LONG_BINPUT] = 4,      [OP_BINFLOAT] = 8,
};

typedef struct {
    PlainStore *store;
    const guint8 *at, *end;
    GArray *memo; /* Plain */
    guint marks[PLAIN_MAX_DEPTH], mark_count;
} Machine;

static bool has_bytes(Machine *machine, guint64 count)
{
    return count <= (guint64)(machine->end - machine->at) || store_refuse(machine->store, CUT_SHORT);
}

static guint64 take_little_endian(Machine *machine, guint count)
{
    guint64 number = 0;
    for (guint i = 0; i < count; i++)
        number |= (guint64)*machine->at++ << (8 * i);
    return number;
}

static bool push_number(Machine *machine, gint64 number)
{
    return store_push(machine->store, (Plain){.kind = PLAIN_NUMBER, .number = number});
}

/* A number that is too wide for us counts as none. */
static bool push_long(Machine *machine, guint bytes)
{
    if (!has_bytes(machine, bytes))
        return false;
    if (bytes > 8) {
        machine->at += bytes;
        return store_push(machine->store, (Plain){0});
    }
    guint64 number = take_little_endian(machine, bytes);
    if (bytes > 0 && bytes < 8 && number >> (8 * bytes - 1))
        number |= G_MAXUINT64 << (8 * bytes);
    return push_number(machine, (gint64)number);
}

static bool push_float(Machine *machine, guint64 swapped)
{
    guint64 bits = GUINT64_SWAP_LE_BE(swapped);
    double real;
    memcpy(&real, &bits, sizeof real);
    return store_push_real(machine->store, real);
}

static bool push_text(Machine *machine, guint length)
{
    if (!has_bytes(machine, length))
        return false;
    Plain text = {.kind = PLAIN_TEXT, .length = length, .text = (const char *)machine->at};
    machine->at += length;
    return store_push(machine->store, text);
}

static bool remember(Machine *machine, guint64 index)
{
    PlainStore *store = machine->store;
    if (index >= PLAIN_MAX_VALUES)
        return store_refuse(store, "its memo is too large");
    if (store->height == 0)
        return store_refuse(store, "it takes values that are not there");
    if (index >= machine->memo->len)
        g_array_set_size(machine->memo, index + 1);
    g_array_index(machine->memo, Plain, index) = store->stack[store->height - 1];
    return true;
}

static bool recall(Machine *machine, guint64 index)
{
    if (index >= machine->memo->len)
        return store_refuse(machine->store, "it takes values that are not there");
    return store_push(machine->store, g_array_index(machine->memo, Plain, index));
}

static bool set_mark(Machine *machine)
{
    if (machine->mark_count == PLAIN_MAX_DEPTH)
        return store_refuse(machine->store, "it is nested too deeply");
    machine->marks[machine->mark_count++] = machine->store->height;
    return true;
}

/* Without a mark it gives a height that the store refuses, as it does one that has wrapped around. */
static guint take_mark(Machine *machine)
{
    return machine->mark_count ? machine->marks[--machine->mark_count] : G_MAXUINT;
}

/* False with no problem for an opcode that is not for plain data. */
static bool run(Machine *machine, guint8 opcode, guint64 argument)
{
    PlainStore *store = machine->store;
    switch (opcode) {
    case OP_PROTO:
    case OP_FRAME:
        return true;
    case OP_NONE:
        return store_push(store, (Plain){0});
    case OP_NEWTRUE:
    case OP_NEWFALSE:
        return push_number(machine, opcode == OP_NEWTRUE);
    case OP_BININT1:
    case OP_BININT2:
    case OP_BININT:
        return push_number(machine, (gint32)argument);
    case OP_LONG1:
        return push_long(machine, argument);
    case OP_BINFLOAT:
        return push_float(machine, argument);
    case OP_BINUNICODE:
    case OP_SHORT_BINUNICODE:
        return push_text(machine, argument);
    case OP_EMPTY_LIST:
    case OP_EMPTY_TUPLE:
        return store_wrap(store, PLAIN_LIST, store->height);
    case OP_EMPTY_DICT:
        return store_wrap(store, PLAIN_MAP, store->height);
    case OP_TUPLE1:
    case OP_TUPLE2:
    case OP_TUPLE3:
        return store_wrap(store, PLAIN_LIST, store->height - (opcode - OP_TUPLE1 + 1));
    case OP_MARK:
        return set_mark(machine);
    case OP_TUPLE:
        return store_wrap(store, PLAIN_LIST, take_mark(machine));
    case OP_APPEND:
        return store_fill(store, PLAIN_LIST, store->height - 1);
    case OP_APPENDS:
        return store_fill(store, PLAIN_LIST, take_mark(machine));
    case OP_SETITEM:
        return store_fill(store, PLAIN_MAP, store->height - 2);
    case OP_SETITEMS:
        return store_fill(store, PLAIN_MAP, take_mark(machine));
    case OP_BINPUT:
    case OP_LONG_BINPUT:
        return remember(machine, argument);
    case OP_MEMOIZE:
        return remember(machine, machine->memo->len);
    case OP_BINGET:
    case OP_LONG_BINGET:
        return recall(machine, argument);
    default:
        return false;
    }
}

const Plain *plain_from_pickle(PlainStore *store, const char *bytes, size_t size, GError **error)
{
    if (size > PLAIN_MAX_BYTES)
        return fail_null(error, ERR_INPUT, "it has more than %d MiB", PLAIN_MAX_BYTES >> 20);
    g_autoptr(GArray) memo = g_array_new(FALSE, TRUE, sizeof(Plain));
    Machine machine = {store, (const guint8 *)bytes, (const guint8 *)bytes + size, .memo = memo};
    while (has_bytes(&machine, 1)) {
        guint8 opcode = *machine.at++;
        if (opcode == OP_STOP && store->height == 1 && machine.mark_count == 0)
            return store->stack;
        if (opcode == OP_STOP)
            return fail_null(error, ERR_INPUT, "it ends with other than one value");
        if (!has_bytes(&machine, argument_bytes[opcode]))
            break;
        if (run(&machine, opcode, take_little_endian(&machine, argument_bytes[opcode])))
            continue;
        if (store->problem)
            break;
        return fail_null(error, ERR_INPUT, "opcode 0x%02x at byte %td is not for plain data, and is refused",
                         opcode, (const char *)machine.at - bytes - 1);
    }
    return fail_null(error, ERR_INPUT, "%s", store->problem);
}
