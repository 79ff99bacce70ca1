/* Linked into the COBOL under test. It starts the main program, logs probes, and stands between the program and
 * libcob's file routines: to give each file its path, to inject faults, and to load and unload keyed files.
 * ZOS and TRUNCATING_EXPONENT are defined before it. */
#define _GNU_SOURCE
#include <ctype.h>
#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <gmp.h>
#include <libcob.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define MAX_FILES 256
#define PARM_AREA 32768

static struct known {
    cob_file *file;
    const char *path;
    cob_field assign;
    int is_changed, is_print;
} known[MAX_FILES];

static const cob_field_attr text = {COB_TYPE_ALPHANUMERIC, 0, 0, 0, NULL};

/* The probes call this function, which no mainframe program uses, with their number. */
cob_field *cob_intr_stored_char_length(cob_field *argument) {
    static const cob_field_attr digit = {COB_TYPE_NUMERIC_DISPLAY, 1, 0, 0, NULL};
    static cob_field one = {1, (unsigned char *)"1", &digit};
    static FILE *log;
    if (argument->size < 4 || memcmp(argument->data, "CV~", 3)) return REAL(cob_intr_stored_char_length)(argument);
    unsigned number = strtoul((char *)argument->data + 3, NULL, 10);
    if (log || (log = fopen(getenv("CV_PROBES"), "wb"))) fwrite_unlocked(&number, sizeof number, 1, log);
    return &one;
}

/* libcob changes the exponent, which spoils a literal for the next time. On z/OS the scratch copy raises a quotient to
 * a marked power to have it cut to IBM's precision. */
void cob_decimal_pow(cob_decimal *base, cob_decimal *exponent) {
    long scale = (long)exponent->value->_mp_d[0] - TRUNCATING_EXPONENT;
    if (ZOS && !exponent->scale && exponent->value->_mp_size == -1 && scale >= 0) {
        if (base->scale > scale) cob_decimal_align(base, scale);
        return;
    }
    cob_decimal copy;
    cob_decimal_init(&copy);
    cob_decimal_add(&copy, exponent);
    REAL(cob_decimal_pow)(base, &copy);
    cob_decimal_clear(&copy);
}

cob_field *cob_intr_when_compiled(const int offset, const int length, cob_field *time) {
    cob_field fixed = {sizeof WHEN_COMPILED - 1, (unsigned char *)WHEN_COMPILED, time->attr};
    return REAL(cob_intr_when_compiled)(offset, length, &fixed);
}

/* Some functions, such as YEAR-TO-YYYY, ask the system and not COB_CURRENT_DATE. */
time_t time(time_t *result) {
    struct tm parts = {0};
    strptime(getenv("COB_CURRENT_DATE"), "%Y/%m/%d %H:%M:%S", &parts);
    time_t now = timegm(&parts);
    return result ? *result = now : now;
}

static int abend(void) {
    fputs("cobol-verify: abend\n", stderr);
    cob_stop_run(1);
}
int CEE3ABD(void) { return abend(); }
int CEE3AB2(void) { return abend(); }
int ILBOABN0(void) { return abend(); }

static int is_keyed(cob_file *file) {
    return file->organization == COB_ORG_INDEXED || file->organization == COB_ORG_RELATIVE;
}

/* The least length of a record, which is zero for lines, then a space and the path. */
static const char *setting(const char *module, const char *file) {
    char name[200];
    snprintf(name, sizeof name, "CV_FILE_%s_%s", module, file);
    for (char *at = name; *at; at++) *at = isalnum((unsigned char)*at) ? toupper(*at) : '_';
    return getenv(name);
}

static struct known *find(cob_file *file) {
    struct known *entry = known;
    while (entry < known + MAX_FILES - 1 && entry->file && entry->file != file) entry++;
    if (entry->file != file || file->assign != &entry->assign) {
        const char *found = setting(cob_get_global_ptr()->cob_current_module->module_name, file->select_name);
        char *real = NULL;
        entry->file = file;
        entry->path = NULL;
        const char *fill = getenv("CV_FILL");
        for (size_t at = 0; fill && at < file->record_max; at++)
            if (!file->record->data[at]) file->record->data[at] = atoi(fill);
        if (!found && !(found = setting("", file->select_name))) return entry;
        size_t least = strtoul(found, NULL, 10);
        entry->path = strchr(found, ' ') + 1;
        entry->is_print = !least && file->organization == COB_ORG_SEQUENTIAL;
        if (least) file->record_min = least;
        if (asprintf(&real, "%s%s", entry->path, is_keyed(file) ? ".keyed" : "") < 0) return entry;
        entry->assign = (cob_field){strlen(real), (unsigned char *)real, &text};
        file->assign = &entry->assign;
    }
    return entry;
}

/* Copies between a keyed file and its flat form, through a twin that leaves the program's state alone. */
static void transfer(struct known *entry, int loads) {
    cob_file *file = entry->file;
    FILE *flat = fopen(entry->path, loads ? "rb" : "wb");
    if (!flat) return;
    unsigned char status[4] = "00", header[4] = {0}, *area = file->record->data, *saved = malloc(file->record_max);
    static const cob_field_attr digits = {COB_TYPE_NUMERIC_DISPLAY, 9, 0, 0, NULL};
    cob_field record = {file->record_max, area, &text}, number = {9, (unsigned char[]){"000000000"}, &digits};
    cob_file_key slot = {.field = &number};
    int is_relative = file->organization == COB_ORG_RELATIVE, is_variable = file->record_min != file->record_max;
    cob_file twin = {.select_name = file->select_name, .file_status = status, .assign = file->assign, .record = &record,
                     .keys = is_relative ? &slot : file->keys, .record_min = file->record_min,
                     .record_max = file->record_max, .nkeys = file->nkeys, .fd = -1, .file_version = file->file_version,
                     .organization = file->organization, .access_mode = COB_ACCESS_DYNAMIC};
    memcpy(saved, area, file->record_max);
    REAL(cob_open)(&twin, loads ? COB_OPEN_OUTPUT : COB_OPEN_INPUT, 0, NULL);
    for (int count = 1; loads && (!is_variable || fread(header, 4, 1, flat)); count++) {
        record.size = is_variable ? header[0] * 256u + header[1] : file->record_max;
        if (record.size > file->record_max || (record.size && !fread(area, record.size, 1, flat))) break;
        cob_set_int(&number, count);
        int is_empty_slot = is_relative && (!record.size || (!area[0] && !memcmp(area, area + 1, record.size - 1)));
        if (!is_empty_slot) REAL(cob_write)(&twin, &record, 0, NULL, 0);
    }
    for (int count = 1; !loads && (REAL(cob_read_next)(&twin, NULL, COB_READ_NEXT), status[0] == '0'); count++) {
        for (; is_relative && count < cob_get_int(&number); count++)
            for (size_t at = 0; at < (is_variable ? 4 : file->record_max); at++) fputc(0, flat);
        if (is_variable) fwrite((unsigned char[]){record.size >> 8, record.size, 0, 0}, 4, 1, flat);
        fwrite(area, record.size, 1, flat);
    }
    REAL(cob_close)(&twin, NULL, COB_CLOSE_NORMAL, 1);
    memcpy(area, saved, file->record_max);
    free(saved);
    fclose(flat);
}

static struct known *prepare(cob_file *file, int changes) {
    struct known *entry = find(file);
    if (entry->path && is_keyed(file)) {
        if (access((char *)entry->assign.data, F_OK)) transfer(entry, 1);
        entry->is_changed |= changes;
    }
    return entry;
}

static void unload(struct known *entry) {
    if (entry->is_changed && !access((char *)entry->assign.data, F_OK)) transfer(entry, 0);
    entry->is_changed = 0;
}

static int unload_open_files(void) {
    for (struct known *entry = known; entry < known + MAX_FILES; entry++)
        if (entry->is_changed) {
            REAL(cob_close)(entry->file, NULL, COB_CLOSE_NORMAL, 0);
            unload(entry);
        }
    return 0;
}

static int refuse(cob_file *file, cob_field *status, const char *digits, int exception) {
    memcpy(file->file_status, digits, 2);
    if (status) memcpy(status->data, digits, 2);
    cob_get_global_ptr()->cob_error_file = file;
    cob_set_exception(exception);
    return 1;
}

/* Makes the operation fail, if it is the one that the scenario names. */
static int fails(cob_file *file, const char *operation, cob_field *status) {
    const char *wanted = getenv("CV_FAULT"), *path = getenv("CV_FAULT_PATH");
    static int writes;
    int spared = 0;
    if (wanted && sscanf(wanted, "LaterWrite(%d)", &spared) == 1) wanted = "Write";
    if (!wanted || strcmp(wanted, operation) || !find(file)->path || strcmp(path, find(file)->path)) return 0;
    if (writes++ < spared) return 0;
    if (*operation != 'O' && *operation != 'C' && file->open_mode == COB_OPEN_CLOSED) return 0;
    return refuse(file, status, *operation == 'O' ? "37" : *operation == 'C' ? "90" : "30", COB_EC_I_O_PERMANENT_ERROR);
}

void cob_open(cob_file *file, const int mode, const int sharing, cob_field *status) {
    if (file->open_mode == COB_OPEN_CLOSED) {
        file->last_open_mode = mode;
        if (fails(file, "Open", status)) return;
        prepare(file, mode != COB_OPEN_INPUT);
    }
    REAL(cob_open)(file, mode, sharing, status);
}

void cob_close(cob_file *file, cob_field *status, const int option, const int forget) {
    /* CANCEL closes even an EXTERNAL file, and those of CICS stay open from task to task. */
    if (forget && !strncmp(file->select_name, "DFH-", 4)) return;
    int was_open = file->open_mode != COB_OPEN_CLOSED && file->open_mode != COB_OPEN_LOCKED;
    REAL(cob_close)(file, status, option, forget);
    if (!was_open || file->file_status[0] != '0' || file->file_status[1] != '0') return;
    unload(find(file));
    cob_get_global_ptr()->cob_exception_code = 0;
    cob_get_global_ptr()->cob_error_file = file;
    fails(file, "Close", status);
}

#define FORWARD(name, operation, ...)                  \
    static __typeof__(&name) real;                     \
    if (!real) real = REAL(name);                      \
    if (!fails(file, operation, status)) real(__VA_ARGS__)

/* Keeps READ INTO from moving what an earlier, longer record left in the area. */
static void blank_tail(cob_file *file) {
    if (file->file_status[0] == '0' && file->record_min < file->record_max && file->record->size < file->record_max)
        memset(file->record->data + file->record->size, ' ', file->record_max - file->record->size);
}

void cob_read(cob_file *file, cob_field *key, cob_field *status, const int options) {
    /* As on z/OS, a key is not found in an absent OPTIONAL file, and one that is not found leaves no next record. */
    if (key && file->flag_nonexistent) file->flag_first_read = 0;
    FORWARD(cob_read, "Read", file, key, status, options);
    if (!memcmp(file->file_status, "23", 2)) file->flag_end_of_file = 1;
    blank_tail(file);
}
void cob_read_next(cob_file *file, cob_field *status, const int options) {
    FORWARD(cob_read_next, "Read", file, status, options);
    blank_tail(file);
}

/* As on z/OS, DEPENDING ON gives the length, and a fixed file takes its whole area, whichever record is named. */
static cob_field as_written(cob_file *file, cob_field *record) {
    size_t size = record->size;
    if (file->variable_record) size = cob_get_int(file->variable_record);
    else if (file->record_min == file->record_max && !find(file)->is_print) size = file->record_max;
    return (cob_field){size < file->record_max ? size : file->record_max, record->data, record->attr};
}

/* libcob lets a change by record number move the place of the next READ. Gives that place, or -1 for other changes. */
static off_t next_slot(cob_file *file) {
    int is_by_number = file->organization == COB_ORG_RELATIVE && file->access_mode != COB_ACCESS_SEQUENTIAL;
    return is_by_number && file->open_mode == COB_OPEN_I_O ? lseek(file->fd, 0, SEEK_CUR) : -1;
}

static void return_to(cob_file *file, off_t slot) {
    if (slot >= 0) lseek(file->fd, slot, SEEK_SET);
}

/* A slot of a relative file is a length and the whole area. libcob would rewrite or delete an empty one. */
static int misses_slot(cob_file *file, cob_field *status) {
    size_t length = 0;
    if (next_slot(file) < 0) return 0;
    off_t slot = (cob_get_int(file->keys[0].field) - 1) * (off_t)(sizeof length + file->record_max);
    if (pread(file->fd, &length, sizeof length, slot) > 0 && length) return 0;
    return fails(file, "Write", status) || refuse(file, status, "23", COB_EC_I_O_INVALID_KEY);
}

void cob_write(cob_file *file, cob_field *record, const int options, cob_field *status, const unsigned int page) {
    cob_field written = as_written(file, record);
    size_t least = file->record_min, most = file->record_max;
    /* libcob puts a header before a record whose length can vary, even in a report. */
    if (find(file)->is_print) file->record_min = file->record_max = written.size;
    off_t next = next_slot(file);
    FORWARD(cob_write, "Write", file, &written, options, status, page);
    return_to(file, next);
    file->record_min = least;
    file->record_max = most;
}
void cob_rewrite(cob_file *file, cob_field *record, const int options, cob_field *status) {
    cob_field written = as_written(file, record);
    if (file->organization == COB_ORG_INDEXED) file->record->size = written.size;
    if (misses_slot(file, status)) return;
    off_t next = next_slot(file);
    FORWARD(cob_rewrite, "Write", file, &written, options, status);
    /* libcob leaves the old length in the slot. */
    if (file->organization == COB_ORG_RELATIVE && file->file_status[0] == '0') {
        off_t slot = lseek(file->fd, 0, SEEK_CUR) - file->record_max - sizeof written.size;
        if (pwrite(file->fd, &written.size, sizeof written.size, slot) < 0) abort();
    }
    return_to(file, next);
}
void cob_delete(cob_file *file, cob_field *status) {
    if (misses_slot(file, status)) return;
    off_t next = next_slot(file);
    FORWARD(cob_delete, "Write", file, status);
    return_to(file, next);
}

/* Some builds of libcob call their own routines from SORT, and not those above. */
void cob_file_sort_using(cob_file *sort, cob_file *file) {
    prepare(file, 0);
    REAL(cob_file_sort_using)(sort, file);
}

void cob_file_sort_giving(cob_file *sort, const size_t count, ...) {
    cob_file *files[16] = {0};
    va_list arguments;
    va_start(arguments, count);
    for (size_t at = 0; at < count && at < 16; at++) prepare(files[at] = va_arg(arguments, cob_file *), 1);
    va_end(arguments);
#define FOUR(at) files[at], files[at + 1], files[at + 2], files[at + 3]
    REAL(cob_file_sort_giving)(sort, count < 16 ? count : 16, FOUR(0), FOUR(4), FOUR(8), FOUR(12));
    for (size_t at = 0; at < count && at < 16; at++) unload(find(files[at]));
}

/* The arguments are the program's name and, if it takes one, the PARM text. */
int main(int count, char **arguments) {
    static unsigned char parm[PARM_AREA];
    int (*at_exit)(void) = unload_open_files;
    cob_init(1, arguments);
    cob_sys_exit_proc("", &at_exit);
    memset(parm, ' ', sizeof parm);
    size_t length = count > 2 ? strnlen(arguments[2], sizeof parm - 2) : 0;
    parm[0] = length >> 8;
    parm[1] = length;
    memcpy(parm + 2, arguments[count - 1], length);
    cob_stop_run(cob_call(arguments[1], count > 2, (void *[]){parm}));
}
