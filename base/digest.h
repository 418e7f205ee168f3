/* A salted digest of a row key, by which someone who holds the key can recognise it. */
#ifndef BASE_DIGEST_H
#define BASE_DIGEST_H

#include "base/slice.h"

/* Stored as it is. */
struct key_digest {
    unsigned char salt[16];
    unsigned char hash[32]; /* SHA-256 of the salt and then the key. */
};

/* Sets the hash, under the salt that is there. */
void digest_key(struct key_digest *digest, struct facet_slice key);

struct digest_text {
    char text[65];
};

/* A salt or a hash in lower-case hexadecimal. */
struct digest_text digest_hex(const unsigned char *bytes, size_t size);

#endif
