/* In place of routines that are right in GnuCOBOL 3.1 and wrong in 3.2. It follows shim.c. DIALECT says whether
 * dialect.c comes next. */
#define IS_3_2 (__LIBCOB_VERSION == 3 && __LIBCOB_VERSION_MINOR == 2)

/* A MOVE leaves a digit in the spare half-byte of a packed field. */
static void clear_spare(cob_field *to) {
    int has_spare = COB_FIELD_TYPE(to) == COB_TYPE_NUMERIC_PACKED && COB_FIELD_DIGITS(to) + 2 == 2 * to->size;
    if (IS_3_2 && has_spare) to->data[0] &= 15;
}
static void real_move(cob_field *from, cob_field *to) {
    static __typeof__(&cob_move) real;
    if (!real) real = REAL(cob_move);
    /* An edited number reaches COMP-1 and COMP-2 with its sign and spaces taken as digits. */
    int is_floating = COB_FIELD_TYPE(to) == COB_TYPE_NUMERIC_FLOAT || COB_FIELD_TYPE(to) == COB_TYPE_NUMERIC_DOUBLE;
    if (IS_3_2 && is_floating && COB_FIELD_TYPE(from) == COB_TYPE_NUMERIC_EDITED) {
        static const cob_field_attr zoned = {COB_TYPE_NUMERIC_DISPLAY, 2 * COB_MAX_DIGITS, COB_MAX_DIGITS, COB_FLAG_HAVE_SIGN};
        cob_field number = {2 * COB_MAX_DIGITS, (unsigned char[2 * COB_MAX_DIGITS]){0}, &zoned};
        real(from, &number);
        return real(&number, to);
    }
    real(from, to);
    if (COB_FIELD_IS_NUMERIC(from) || COB_FIELD_TYPE(from) == COB_TYPE_ALPHANUMERIC) clear_spare(to);
}

#if IS_3_2
#if !DIALECT
void cob_move(cob_field *from, cob_field *to) { real_move(from, to); }
#endif

/* A MOVE of a literal. */
void cob_set_packed_int(cob_field *to, const int value) {
    static __typeof__(&cob_set_packed_int) real;
    if (!real) real = REAL(cob_set_packed_int);
    real(to, value);
    clear_spare(to);
}

/* NUMVAL passes over what is not a number. */
static cob_field zero_text = {1, (unsigned char *)"0", &text};
cob_field *cob_intr_numval(cob_field *given) {
    return REAL(cob_intr_numval)(cob_check_numval(given, NULL, 0, 0) ? &zero_text : given);
}
cob_field *cob_intr_numval_c(cob_field *given, cob_field *currency) {
    return REAL(cob_intr_numval_c)(cob_check_numval(given, currency, 1, 0) ? &zero_text : given, currency);
}

/* The search for one of several delimiters reads a byte past the end, so it gets one that no delimiter has. */
void cob_unstring_init(cob_field *source, cob_field *pointer, const size_t delimiters) {
    static unsigned char *copy;
    copy = memcpy(realloc(copy, source->size + 1), source->data, source->size);
    copy[source->size] = 1;
    REAL(cob_unstring_init)(&(cob_field){source->size, copy, source->attr}, pointer, delimiters);
}

/* The shortcuts for packed fields round a sum wrongly, and leave a signed field without its sign. */
static void store(cob_field *to, void (*operation)(cob_decimal *, cob_decimal *), cob_field *from, int options) {
    static cob_decimal result, operand;
    if (!result.value->_mp_d) cob_decimal_init(&result), cob_decimal_init(&operand);
    cob_decimal_set_field(&operand, from);
    if (operation) cob_decimal_set_field(&result, to), operation(&result, &operand);
    cob_decimal_get_field(operation ? &result : &operand, to, options);
}
void cob_add(cob_field *to, cob_field *from, const int options) { store(to, cob_decimal_add, from, options); }
void cob_sub(cob_field *to, cob_field *from, const int options) { store(to, cob_decimal_sub, from, options); }
void cob_move_bcd(cob_field *from, cob_field *to) { store(to, NULL, from, 0); }

/* INSPECT loses track of the bytes that a rule has taken, and of the sign. */
static struct {
    unsigned char *data, *sign, *taken, *result;
    size_t size, start, end;
    int replaces, is_negative;
} inspected;
static const char punches[] = "{ABCDEFGHI}JKLMNOPQR";

void cob_inspect_init(cob_field *field, const cob_u32_t replaces) {
    size_t size = COB_FIELD_SIZE(field);
    unsigned char *data = COB_FIELD_DATA(field), *marks = memset(realloc(inspected.taken, 2 * size + 1), 0, size);
    inspected = (__typeof__(inspected)){data, NULL, marks, marks + size, size, .replaces = replaces};
    if (COB_FIELD_HAVE_SIGN(field) && !COB_FIELD_SIGN_SEPARATE(field)) {
        inspected.sign = COB_FIELD_SIGN_LEADING(field) ? data : data + size - 1;
        const char *punch = memchr(punches, *inspected.sign, 20);
        if (punch) inspected.is_negative = punch - punches >= 10, *inspected.sign = '0' + (punch - punches) % 10;
    }
    memcpy(inspected.result, data, size);
    cob_get_global_ptr()->cob_exception_code = 0;
}
void cob_inspect_init_converting(cob_field *field) { cob_inspect_init(field, 1); }
void cob_inspect_start(void) { inspected.start = 0, inspected.end = inspected.size; }

static unsigned char *find_limit(const cob_field *limit) {
    return memmem(inspected.data + inspected.start, inspected.end - inspected.start, limit->data, limit->size);
}
void cob_inspect_before(const cob_field *limit) {
    unsigned char *found = find_limit(limit);
    if (found) inspected.end = found - inspected.data;
}
void cob_inspect_after(const cob_field *limit) {
    unsigned char *found = find_limit(limit);
    inspected.start = found ? found - inspected.data + limit->size : inspected.end;
}

/* `mode` is the first letter of ALL, FIRST, LEADING or TRAILING. Without a pattern, any byte matches. */
static void inspect(cob_field *result, const cob_field *pattern, char mode) {
    size_t length = pattern && pattern->size ? pattern->size : 1;
    int count = 0;
    while (inspected.end - inspected.start >= length) {
        size_t at = mode == 'T' ? inspected.end - length : inspected.start;
        int matches = !memchr(inspected.taken + at, 1, length) &&
                      (!pattern || !memcmp(inspected.data + at, pattern->data, length));
        for (size_t byte = 0; matches && byte < length; byte++) {
            inspected.taken[at + byte] = 1;
            if (inspected.replaces) inspected.result[at + byte] = result->data[byte % result->size];
        }
        count += matches;
        if (matches ? mode == 'F' : mode == 'L' || mode == 'T') break;
        if (mode == 'T') inspected.end -= length;
        else inspected.start += matches ? length : 1;
    }
    if (!inspected.replaces) cob_add_int(result, count, 0);
}
void cob_inspect_characters(cob_field *result) { inspect(result, NULL, 'A'); }
void cob_inspect_all(cob_field *result, cob_field *pattern) { inspect(result, pattern, 'A'); }
void cob_inspect_first(cob_field *result, cob_field *pattern) { inspect(result, pattern, 'F'); }
void cob_inspect_leading(cob_field *result, cob_field *pattern) { inspect(result, pattern, 'L'); }
void cob_inspect_trailing(cob_field *result, cob_field *pattern) { inspect(result, pattern, 'T'); }

void cob_inspect_finish(void) {
    if (inspected.replaces) memcpy(inspected.data, inspected.result, inspected.size);
    if (inspected.sign && isdigit(*inspected.sign))
        *inspected.sign = punches[*inspected.sign - '0' + 10 * inspected.is_negative];
}
void cob_inspect_converting(const cob_field *from, const cob_field *to) {
    for (size_t at = inspected.start; at < inspected.end; at++) {
        unsigned char *found = memchr(from->data, inspected.data[at], from->size);
        if (found) inspected.result[at] = to->data[(found - from->data) % to->size];
    }
    cob_inspect_finish();
}
#endif
