/* The routine that cobc writes out for adding a whole number lets a carry into the spare half-byte of a packed field.
   The first use of its name is its definition. Each later one is a call, and is followed by clearing that half-byte. */
#define cob_add_packed_int(field, addend) NUMBERED_USE(__COUNTER__)(field, addend)
#define NUMBERED_USE(number) PASTED_USE(number)
#define PASTED_USE(number) SECOND_OF(USE_NUMBER_##number, ADD_AND_CLEAR, ~)
#define USE_NUMBER_0 ~, add_with_spare_digit
#define SECOND_OF(...) SECOND(__VA_ARGS__)
#define SECOND(first, second, ...) second

#define ADD_AND_CLEAR(field, addend)                             \
    do {                                                         \
        cob_field *total = (field);                              \
        add_with_spare_digit(total, addend);                     \
        if (COB_FIELD_DIGITS(total) % 2 == 0) *total->data &= 15; \
    } while (0)
