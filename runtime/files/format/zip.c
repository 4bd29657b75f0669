/* Offsets and signatures are those of PKWARE's APPNOTE.TXT, section 4.3. */
#include "runtime/files/format/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#define LOCAL_HEADER "PK\3\4"
#define DIRECTORY_ENTRY "PK\1\2"
#define END_RECORD "PK\5\6"
#define LONG_END_RECORD "PK\6\6"
#define LONG_END_LOCATOR "PK\6\7"

enum {
    LOCAL_HEADER_SIZE = 30,
    DIRECTORY_ENTRY_SIZE = 46,
    END_RECORD_SIZE = 22,
    LONG_END_RECORD_SIZE = 56,
    LONG_END_LOCATOR_SIZE = 20
};
enum { FLAG_ENCRYPTED = 1, FLAG_UTF8 = 1 << 11, METHOD_STORED = 0 };
enum { ZIP64_TAG = 1, ZIP64_VERSION = 45, FIRST_OF_JANUARY_1980 = 0x21 };
enum { BEST_DEFLATE_RATIO = 1032, LARGEST_TRANSFER = 1 << 30 };

/* Reading */

static uint64_t field(const Reading *archive, uint64_t offset, size_t size) {
    return load_little_endian(archive->bytes + offset, size);
}

static bool holds(const Reading *archive, uint64_t offset, uint64_t size) {
    return offset <= archive->size && size <= archive->size - offset;
}

static bool has_record(const Reading *archive, uint64_t offset, const char *signature,
                       size_t size) {
    return holds(archive, offset, size) && reading_has(archive, offset, signature);
}

/* The end record is followed only by its comment. */
static bool find_end_record(const Reading *archive, uint64_t *end) {
    for (size_t comment = 0; comment <= UINT16_MAX && comment + END_RECORD_SIZE <= archive->size;
         comment++) {
        *end = archive->size - END_RECORD_SIZE - comment;
        if (reading_has(archive, *end, END_RECORD) && field(archive, *end + 20, 2) == comment)
            return true;
    }
    return false;
}

/* Fields that were too small for their values are repeated, in this order, in a zip64 record. */
static void read_long_fields(const Reading *archive, uint64_t next, uint64_t end,
                             ZipMember *member) {
    while (next + 4 <= end && field(archive, next, 2) != ZIP64_TAG)
        next += 4 + field(archive, next + 2, 2);
    next += 4;
    uint64_t *values[] = {&member->size, &member->stored_size, &member->offset};
    for (int i = 0; i < COUNT_OF(values) && next + 8 <= end; i++)
        if (*values[i] == UINT32_MAX) {
            *values[i] = field(archive, next, 8);
            next += 8;
        }
}

static bool read_entry(const Reading *archive, uint64_t *next, ZipMember *member) {
    uint64_t entry = *next, name = entry + DIRECTORY_ENTRY_SIZE;
    if (!has_record(archive, entry, DIRECTORY_ENTRY, DIRECTORY_ENTRY_SIZE)) return false;
    uint64_t extra = name + field(archive, entry + 28, 2);
    uint64_t comment = extra + field(archive, entry + 30, 2);
    *next = comment + field(archive, entry + 32, 2);
    if (*next > archive->size) return false;
    *member = (ZipMember){
        .name =
            string_copy(archive->store->arena, (const char *)archive->bytes + name, extra - name),
        .flags = (unsigned)field(archive, entry + 8, 2),
        .method = (unsigned)field(archive, entry + 10, 2),
        .checksum = (uint32_t)field(archive, entry + 16, 4),
        .stored_size = field(archive, entry + 20, 4),
        .size = field(archive, entry + 24, 4),
        .offset = field(archive, entry + 42, 4),
    };
    read_long_fields(archive, extra, comment, member);
    return true;
}

bool zip_read_directory(Reading *archive, ZipMembers *members) {
    uint64_t end;
    if (!find_end_record(archive, &end))
        return reading_fail(archive, "the file is truncated: the archive's directory is missing");
    uint64_t count = field(archive, end + 10, 2), next = field(archive, end + 16, 4);
    uint64_t locator = end - LONG_END_LOCATOR_SIZE;
    if (has_record(archive, locator, LONG_END_LOCATOR, LONG_END_LOCATOR_SIZE)) {
        end = field(archive, locator + 8, 8);
        if (!has_record(archive, end, LONG_END_RECORD, LONG_END_RECORD_SIZE))
            return reading_fail(archive, "the archive's directory is damaged");
        count = field(archive, end + 32, 8);
        next = field(archive, end + 48, 8);
    }
    for (ZipMember member; count && read_entry(archive, &next, &member); count--)
        PUSH(archive->store->arena, *members, member);
    return (!count && next == end) || reading_fail(archive, "the archive's directory is damaged");
}

/* zlib counts in 32 bits. */
static uInt transfer_size(uint64_t size) {
    return size < LARGEST_TRANSFER ? (uInt)size : LARGEST_TRANSFER;
}

static const unsigned char *inflated(Reading *archive, const ZipMember *member,
                                     const unsigned char *stored) {
    if (member->size / BEST_DEFLATE_RATIO > member->stored_size) return NULL;
    unsigned char *bytes = store_allocate(archive->store, member->size, archive->error);
    z_stream stream = {.next_in = stored, .next_out = bytes};
    if (!bytes || inflateInit2(&stream, -MAX_WBITS) != Z_OK) return NULL;
    int status;
    do {
        stream.avail_in = transfer_size(member->stored_size - (uint64_t)(stream.next_in - stored));
        stream.avail_out = transfer_size(member->size - (uint64_t)(stream.next_out - bytes));
        status = inflate(&stream, Z_NO_FLUSH);
    } while (status == Z_OK);
    inflateEnd(&stream);
    return status == Z_STREAM_END && stream.next_out == bytes + member->size ? bytes : NULL;
}

static const unsigned char *contents(Reading *archive, const ZipMember *member) {
    uint64_t header = member->offset;
    if (!has_record(archive, header, LOCAL_HEADER, LOCAL_HEADER_SIZE)) return NULL;
    uint64_t start = header + LOCAL_HEADER_SIZE + field(archive, header + 26, 2) +
                     field(archive, header + 28, 2);
    if (!holds(archive, start, member->stored_size)) return NULL;
    if (member->method == Z_DEFLATED) return inflated(archive, member, archive->bytes + start);
    return member->size == member->stored_size ? archive->bytes + start : NULL;
}

const unsigned char *zip_extract(Reading *archive, const ZipMember *member) {
    bool is_known = member->method == METHOD_STORED || member->method == Z_DEFLATED;
    if (!is_known || member->flags & FLAG_ENCRYPTED) {
        reading_fail(archive, "%s is %s", member->name,
                     is_known ? "encrypted" : "compressed by a method other than deflate");
        return NULL;
    }
    const unsigned char *bytes = contents(archive, member);
    if (bytes && (member->is_unchecked || crc32_z(0, bytes, member->size) == member->checksum))
        return bytes;
    reading_fail(archive, "%s is damaged", member->name);
    return NULL;
}

/* Writing. Every archive is zip64, so that large ones take no other path. */

/* What the local header and the directory's entry share. */
static void append_description(Text *text, const ZipMember *member, size_t long_fields) {
    append_little_endian(text, ZIP64_VERSION, 2);
    append_little_endian(text, FLAG_UTF8, 2);
    append_little_endian(text, METHOD_STORED, 2);
    append_little_endian(text, 0, 2); /* midnight */
    append_little_endian(text, FIRST_OF_JANUARY_1980, 2);
    append_little_endian(text, member->checksum, 4);
    append_little_endian(text, UINT64_MAX, 8); /* both sizes */
    append_little_endian(text, strlen(member->name), 2);
    append_little_endian(text, 4 + 8 * long_fields, 2);
}

static void append_name_and_long_fields(Text *text, const ZipMember *member, size_t long_fields) {
    text_append(text, member->name);
    append_little_endian(text, ZIP64_TAG, 2);
    append_little_endian(text, 8 * long_fields, 2);
    const uint64_t values[] = {member->size, member->size, member->offset};
    text_append_bytes(text, values, 8 * long_fields);
}

void zip_add(ZipWriter *zip, const char *name, const Text *head, const void *body,
             size_t body_size) {
    uLong checksum = crc32_z(0, (const Bytef *)head->data, head->length);
    if (body_size) checksum = crc32_z(checksum, body, body_size);
    ZipMember member = {name, .checksum = (uint32_t)checksum, .size = head->length + body_size,
                        .offset = zip->offset};
    Text local = {.arena = zip->directory.arena};
    text_append(&local, LOCAL_HEADER);
    append_description(&local, &member, 2);
    append_name_and_long_fields(&local, &member, 2);
    text_append_bytes(&local, head->data, head->length);
    fwrite(local.data, 1, local.length, zip->stream);
    if (body_size) fwrite(body, 1, body_size, zip->stream);
    zip->offset += local.length + body_size;
    zip->count++;

    text_append(&zip->directory, DIRECTORY_ENTRY);
    append_little_endian(&zip->directory, ZIP64_VERSION, 2);
    append_description(&zip->directory, &member, 3);
    append_little_endian(&zip->directory, 0, 4);          /* no comment, on the first disk */
    append_little_endian(&zip->directory, 0, 6);          /* no attributes */
    append_little_endian(&zip->directory, UINT32_MAX, 4); /* the offset */
    append_name_and_long_fields(&zip->directory, &member, 3);
}

static void append_long_end(ZipWriter *zip, uint64_t directory_size) {
    Text *text = &zip->directory;
    text_append(text, LONG_END_RECORD);
    append_little_endian(text, LONG_END_RECORD_SIZE - 12, 8);
    append_little_endian(text, ZIP64_VERSION, 2);
    append_little_endian(text, ZIP64_VERSION, 2);
    const uint64_t values[] = {0 /* disks */, zip->count, zip->count, directory_size, zip->offset};
    text_append_bytes(text, values, sizeof values);
    text_append(text, LONG_END_LOCATOR);
    append_little_endian(text, 0, 4);
    append_little_endian(text, zip->offset + directory_size, 8);
    append_little_endian(text, 1, 4); /* one disk in all */
}

void zip_finish(ZipWriter *zip) {
    Text *text = &zip->directory;
    /* NumPy knows an empty archive by its starting with the end record. */
    uint64_t placeholder = zip->count ? UINT64_MAX : 0;
    if (zip->count) append_long_end(zip, text->length);
    text_append(text, END_RECORD);
    append_little_endian(text, 0, 4);           /* disks */
    append_little_endian(text, placeholder, 4); /* counts */
    append_little_endian(text, placeholder, 8); /* the directory's size and offset */
    append_little_endian(text, 0, 2);           /* no comment */
    fwrite(text->data, 1, text->length, zip->stream);
}
