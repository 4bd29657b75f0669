/* Tells a file's format from its first bytes. */
#include "runtime/files/format/format.h"

/* The bytes may have a NUL in them. */
typedef struct Signature {
    size_t offset;
    const char *bytes;
    size_t size;
} Signature;

#define AT(offset, bytes)                                                                          \
    { offset, bytes, sizeof(bytes) - 1 }

static bool has_signature(const Reading *reading, Signature signature) {
    return signature.offset + signature.size <= reading->size &&
           !memcmp(reading->bytes + signature.offset, signature.bytes, signature.size);
}

/* An MP3 file needs no header, and then starts with a frame: 11 bits that are set, a version, the
 * layer II or III, and indices of a bit rate and of a sample rate. That is never UTF-8 or the mark
 * of UTF-16. */
static bool starts_with_mpeg_frame(const Reading *reading) {
    const unsigned char *bytes = reading->bytes;
    if (reading->size < 4 || bytes[0] != 0xff || bytes[1] >> 5 != 7) return false;
    unsigned version = bytes[1] >> 3 & 3, layer = bytes[1] >> 1 & 3;
    return version != 1 && (layer == 1 || layer == 2) && bytes[2] >> 4 != 15 &&
           (bytes[2] >> 2 & 3) != 3;
}

static FileFormat sound_by_contents(const Reading *reading) {
    static const struct {
        FileFormat format;
        Signature first, second;
    } SOUNDS[] = {{FORMAT_WAV, AT(0, "RIF"), AT(8, "WAVE")},
                  {FORMAT_WAV, AT(2, "64"), AT(8, "WAVE")},
                  {FORMAT_FLAC, AT(0, "fLaC"), AT(5, "\0")},
                  {FORMAT_OGG, AT(0, "OggS"), AT(4, "\0")},
                  {FORMAT_MP3, AT(0, "ID3"), AT(4, "\0")},
                  {FORMAT_AIFF, AT(0, "FORM"), AT(8, "AIFF")},
                  {FORMAT_AIFF, AT(0, "FORM"), AT(8, "AIFC")},
                  {FORMAT_AU, AT(0, ".snd"), AT(4, "\0")},
                  {FORMAT_CAF, AT(0, "caff"), AT(4, "\0")},
                  {FORMAT_W64, AT(0, "riff"), AT(4, "\x2e\x91\xcf\x11")},
                  {FORMAT_SPHERE, AT(0, "NIST_1A\n"), AT(8, " ")}};
    for (int i = 0; i < COUNT_OF(SOUNDS); i++)
        if (has_signature(reading, SOUNDS[i].first) && has_signature(reading, SOUNDS[i].second))
            return SOUNDS[i].format;
    return starts_with_mpeg_frame(reading) ? FORMAT_MP3 : FORMAT_UNKNOWN;
}

FileFormat format_by_contents(const Reading *reading) {
    if (reading_has(reading, 0, "\x93NUMPY")) return FORMAT_NPY;
    if (reading_has(reading, 0, "PK\3\4") || reading_has(reading, 0, "PK\5\6")) return FORMAT_NPZ;
    if (reading_has(reading, 8, "{") && load_little_endian(reading->bytes + 4, 4) == 0)
        return FORMAT_SAFETENSORS;
    if (pytorch_is_legacy(reading)) return FORMAT_PYTORCH;
    FileFormat sound = sound_by_contents(reading);
    return sound ? sound : idx_recognise(reading) ? FORMAT_IDX : FORMAT_UNKNOWN;
}

#define OTHER_SOUND(name) name ", which isn't read; convert it to WAV or FLAC"

bool check_not_mistaken(Reading *reading) {
    static const struct {
        Signature signature;
        const char *what;
    } MISTAKES[] = {
        {AT(0, "version https://git-lfs."), "a Git LFS pointer, not the data; run `git lfs pull`"},
        {AT(0, "\x1f\x8b\x08"), "compressed with gzip; decompress it first"},
        {AT(0, "\x89HDF\r\n"), "an HDF5 file; save its arrays as .safetensors or .npz"},
        {AT(0, "\xd0\xcf\x11\xe0\xa1\xb1"), "an Office file; save it as CSV"},
        {AT(0, "GGUF\3"), "a GGUF file; use the model's .safetensors"},
        {AT(4, "ftyp"), OTHER_SOUND("an MPEG-4 file, such as M4A")},
        {AT(0, "\xff\xf1"), OTHER_SOUND("AAC sound")},
        {AT(0, "\xff\xf9"), OTHER_SOUND("AAC sound")},
        {AT(0, "\x1a\x45\xdf\xa3"), OTHER_SOUND("a WebM or Matroska file")},
        {AT(0, "\x30\x26\xb2\x75"), OTHER_SOUND("a Windows Media file")},
        {AT(0, "#!AMR"), OTHER_SOUND("AMR sound")},
        {AT(0, "wvpk"), OTHER_SOUND("WavPack sound")},
        {AT(0, "MAC \x96\x0f"), OTHER_SOUND("Monkey's Audio")},
        {AT(0, "Creative Voice File\x1a"), OTHER_SOUND("VOC sound")},
    };
    FileFormat format = format_by_contents(reading);
    if (format == FORMAT_SAFETENSORS || format == FORMAT_IDX) return true;
    for (int i = 0; i < COUNT_OF(MISTAKES); i++)
        if (has_signature(reading, MISTAKES[i].signature))
            return reading_fail(reading, "this is %s", MISTAKES[i].what);
    return true;
}
