/* The routines that cobc writes out for adding a whole number let a carry into the spare half-byte of a packed field.
   Their definitions are in an included file, and stay. Each call, in the main file, is followed by clearing that half-byte. */
#define cob_add_packed_int(field, addend) AT_LEVEL(__INCLUDE_LEVEL__)(add_int_with_spare, field, addend)
#define cob_add_packed_int64(field, addend) AT_LEVEL(__INCLUDE_LEVEL__)(add_int64_with_spare, field, addend)
#define AT_LEVEL(level) PASTED(level)
#define PASTED(level) AT_LEVEL_##level

#define AT_LEVEL_1(add, field, addend) add(field, addend)
#define AT_LEVEL_0(add, field, addend)                            \
    do {                                                          \
        cob_field *total = (field);                               \
        add(total, addend);                                       \
        if (COB_FIELD_DIGITS(total) % 2 == 0) *total->data &= 15; \
    } while (0)
