/* Python's pickles, as data. A pickle is a program that builds objects by calling what it names.
 * This reader calls nothing: it only records each call, for its client to recognise or refuse. */
#ifndef SLUICE_RUNTIME_FILES_FORMAT_PICKLE_H
#define SLUICE_RUNTIME_FILES_FORMAT_PICKLE_H

#include "runtime/files/format/format.h"

enum { PICKLE_MOST_OPERATIONS = 10000000 };

typedef enum PickleKind {
    PICKLE_OTHER, /* None, a float, bytes, or an integer of more than 64 bits */
    PICKLE_INTEGER,
    PICKLE_STRING,
    PICKLE_SEQUENCE, /* a tuple, a list or a set */
    PICKLE_DICTIONARY,
    PICKLE_GLOBAL,    /* a function or a class, by its dotted name */
    PICKLE_CALL,      /* the result of calling a global */
    PICKLE_INSTANCE,  /* an object of a class, made without a call of its constructor */
    PICKLE_PERSISTENT /* stands for something outside the pickle, which `arguments` describes */
} PickleKind;

typedef VECTOR(struct Pickled *) PickledList;

/* Values may be shared, and may hold themselves. */
typedef struct Pickled {
    PickleKind kind;
    bool is_open, is_searched; /* for a client that walks the values */
    int64_t integer;           /* a bool is 0 or 1 */
    const char *text;          /* a string, or the name of the global that is meant or called */
    PickledList items;         /* a sequence's, or those appended to an object */
    PickledList pairs; /* keys and values in turn: a dictionary's, or those set in an object */
    struct Pickled *arguments; /* a sequence, or NULL */
    struct Pickled *state;     /* an object's attributes, or NULL */
} Pickled;

typedef struct Pickle {
    Pickled *root;
    PickledList externals; /* every call and every persistent value, wherever it is */
} Pickle;

/* Reads the pickle at `*offset`, of protocol 2 to 5, and moves past it. */
bool pickle_read(Reading *reading, size_t *offset, Pickle *pickle);

#endif
