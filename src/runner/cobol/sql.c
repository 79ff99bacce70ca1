/* What EXEC SQL becomes: sends the statement's fields to runner/database.rs, and stores what comes back. */
#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>

#define MAX_AREAS 4096

static FILE *to_database, *from_database;

static void lose_database(void) {
    fputs("cobol-verify: abend\n", stderr);
    cob_stop_run(1);
}

static void send_piece(const void *bytes, size_t size) {
    fwrite(&(uint32_t){htonl(size)}, 4, 1, to_database);
    if (bytes) fwrite(bytes, 1, size, to_database);
}

static size_t receive_piece(void *bytes, size_t room) {
    uint32_t size;
    if (!fread(&size, 4, 1, from_database)) lose_database();
    size = ntohl(size);
    if (bytes && (size > room || fread(bytes, 1, size, from_database) != size)) lose_database();
    return size;
}

/* The first argument is the number of the statement, or "+" when another call follows with more fields. */
int CVSQL(void) {
    static cob_field areas[MAX_AREAS];
    static size_t count;
    cob_field **arguments = cob_get_global_ptr()->cob_current_module->cob_procedure_params;
    for (int at = 1; at < cob_get_global_ptr()->cob_call_params && count < MAX_AREAS; at++) areas[count++] = *arguments[at];
    if (arguments[0]->data[0] == '+') return 0;
    if (!to_database) {
        struct sockaddr_un address = {AF_UNIX};
        int line = socket(AF_UNIX, SOCK_STREAM, 0);
        strncpy(address.sun_path, getenv("CV_DATABASE"), sizeof address.sun_path - 1);
        if (connect(line, (struct sockaddr *)&address, sizeof address)) lose_database();
        to_database = fdopen(line, "w");
        from_database = fdopen(dup(line), "r");
    }
    send_piece(NULL, count + 2);
    send_piece("cobol", 5);
    send_piece(arguments[0]->data, arguments[0]->size);
    for (size_t at = 0; at < count; at++) send_piece(areas[at].data, areas[at].size);
    fflush(to_database);
    /* The word "done", then the number of an area and its new bytes, in turn. */
    size_t writes = receive_piece(NULL, 0) / 2;
    char word[16];
    for (receive_piece(word, 4); writes--;) {
        word[receive_piece(word, sizeof word - 1)] = 0;
        cob_field *area = &areas[strtoul(word, NULL, 10) % MAX_AREAS];
        receive_piece(area->data, area->size);
    }
    return count = 0;
}
