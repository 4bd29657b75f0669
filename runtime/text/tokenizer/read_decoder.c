/* Reads the decoders of a tokenizer.json. After Fuse or ByteLevel, `tokenizers` has the whole text
 * as one token. Here it still comes in pieces, so only steps that work on pieces may follow. */
#include "runtime/text/tokenizer/reader.h"

static bool add(const Reader *reader, DecodeStep step) {
    PUSH(reader->arena, reader->tokenizer->decoding, step);
    return true;
}

static bool add_byte_level(Reader *reader) {
    reader->is_fused = true;
    return add(reader, (DecodeStep){.kind = DECODE_STAND_INS}) &&
           add(reader, (DecodeStep){.kind = DECODE_UTF8});
}

void add_default_decoder(Reader *reader) {
    if (reader->is_byte_level)
        add_byte_level(reader);
    else
        add(reader, (DecodeStep){.kind = DECODE_SEPARATE});
}

static bool refuse_after_fusing(const Reader *reader, const json_t *part) {
    return refuse(reader, "decoder after Fuse or ByteLevel", string_at(part, "type"));
}

/* No replacement makes a text longer, so a chain of them can't run out of memory. */
static bool read_replace(const Reader *reader, const json_t *part) {
    Bytes sought = copy_at(reader, json_object_get(part, "pattern"), "String");
    Bytes content = copy_at(reader, part, "content");
    if (!sought.length) return refuse(reader, "decoder's pattern", "Regex");
    if (content.length > sought.length)
        return refuse(reader, "decoder's longer replacement", content.data);
    if (reader->is_fused && !is_one_character(sought)) return refuse_after_fusing(reader, part);
    return add(reader, (DecodeStep){DECODE_REPLACE, sought, .content = content});
}

static bool read_strip(const Reader *reader, const json_t *part) {
    DecodeStep step = {reader->is_fused ? DECODE_STRIP_ONCE : DECODE_STRIP,
                       copy_at(reader, part, "content"), .left = count_at(part, "start", 0),
                       .right = count_at(part, "stop", 0)};
    if (!is_one_character(step.sought)) return damaged(reader, "Strip `content`");
    return reader->is_fused && step.right ? refuse_after_fusing(reader, part) : add(reader, step);
}

static bool read_metaspace(const Reader *reader, const json_t *part) {
    Bytes mark = copy_at(reader, part, "replacement");
    if (!is_one_character(mark)) return damaged(reader, "Metaspace `replacement`");
    return add(reader, (DecodeStep){metaspace_prepends(part) ? DECODE_METASPACE : DECODE_REPLACE,
                                    mark, .content = bytes_of(" ")});
}

/* The cleanup is that of `tokenizers`, which also works on one token at a time. */
static bool read_wordpiece(const Reader *reader, const json_t *part) {
    static const char *const CLEANUP[][2] = {
        {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
    add(reader, (DecodeStep){DECODE_SEPARATE, .sought = copy_at(reader, part, "prefix")});
    for (int i = 0; flag_at(part, "cleanup", true) && i < COUNT_OF(CLEANUP); i++)
        add(reader, (DecodeStep){DECODE_REPLACE, bytes_of(CLEANUP[i][0]),
                                 .content = bytes_of(CLEANUP[i][1])});
    return true;
}

bool read_decoder(Reader *reader, const json_t *part) {
    if (has_type(part, "Replace")) return read_replace(reader, part);
    if (has_type(part, "Strip")) return read_strip(reader, part);
    if (has_type(part, "Fuse")) {
        reader->is_fused = true;
        return true;
    }
    if (reader->is_fused) return refuse_after_fusing(reader, part);
    if (has_type(part, "ByteLevel")) return add_byte_level(reader);
    if (has_type(part, "ByteFallback"))
        return add(reader, (DecodeStep){.kind = DECODE_BYTE_FALLBACK});
    if (has_type(part, "Metaspace")) return read_metaspace(reader, part);
    if (has_type(part, "WordPiece")) return read_wordpiece(reader, part);
    return refuse(reader, "decoder", string_at(part, "type"));
}
