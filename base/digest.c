#include "base/digest.h"

#include <sodium.h>

void digest_key(struct key_digest *digest, struct facet_slice key)
{
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, digest->salt, sizeof(digest->salt));
    crypto_hash_sha256_update(&state, (const unsigned char *)key.data, key.size);
    crypto_hash_sha256_final(&state, digest->hash);
}

struct digest_text digest_hex(const unsigned char *bytes, size_t size)
{
    struct digest_text hex;
    sodium_bin2hex(hex.text, sizeof(hex.text), bytes, size);
    return hex;
}
