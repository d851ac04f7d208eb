/* What Cython has no words for: byte order, bit counts, huge pages, and checksums. */

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tfx-dataview needs a little-endian processor, as TensorFlow's wheels do."
#endif

/* A parser keeps its place in registers only if the reads and writes are all part of its loop. */
#undef CYTHON_INLINE
#define CYTHON_INLINE inline __attribute__((always_inline))

#define dv_rarely(condition) __builtin_expect(!!(condition), 0)
#define dv_low_zeros(word) __builtin_ctzll(word)

/* Fresh pages cost more than parsing long strings does, so large blocks ask for huge ones. */
static inline void dv_advise(uint8_t *data, size_t size) {
#ifdef MADV_HUGEPAGE
  size_t before = (uintptr_t)data % 4096;
  if (size >= 4 << 20) madvise(data - before, before + size, MADV_HUGEPAGE);
#endif
}

static uint32_t dv_crc_table[256];
static int dv_has_crc_instruction;

#if defined(__x86_64__)
#include <nmmintrin.h>
#define DV_CRC_TARGET __attribute__((target("sse4.2")))
#define dv_crc_word(crc, word) ((uint32_t)_mm_crc32_u64(crc, word))
#define dv_crc_byte(crc, byte) _mm_crc32_u8(crc, byte)
#define dv_detect_crc() __builtin_cpu_supports("sse4.2")
#elif defined(__aarch64__) && defined(__linux__) && !defined(__clang__)
#include <arm_acle.h>
#include <sys/auxv.h>
#define DV_CRC_TARGET __attribute__((target("+crc")))
#define dv_crc_word(crc, word) __crc32cd(crc, word)
#define dv_crc_byte(crc, byte) __crc32cb(crc, byte)
#define dv_detect_crc() ((getauxval(AT_HWCAP) & HWCAP_CRC32) != 0)
#else
#define dv_detect_crc() 0
#endif

static inline void dv_prepare_crc(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78u : 0);
    dv_crc_table[byte] = crc;
  }
  dv_has_crc_instruction = dv_detect_crc();
}

static inline uint32_t dv_crc_by_table(uint32_t crc, const uint8_t *at, size_t size) {
  for (crc = ~crc; size; size--) crc = crc >> 8 ^ dv_crc_table[(crc ^ *at++) & 255];
  return ~crc;
}

/* zlib's CRC-32, for which there is no instruction: 16 bytes at a time, by as many tables. */
static uint32_t dv_zlib_tables[16][256];

static inline void dv_prepare_zlib_crc(void) {
  for (int table = 0; table < 16; table++)
    for (uint32_t byte = 0; byte < 256; byte++) {
      uint32_t crc = table ? dv_zlib_tables[table - 1][byte] : byte;
      for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
      dv_zlib_tables[table][byte] = crc;
    }
}

static inline uint32_t dv_zlib_crc(const uint8_t *at, size_t size) {
  uint32_t crc = ~0u, next;
  for (; size >= 16; at += 16, size -= 16, crc = next) {
    next = 0;
    for (int byte = 4; byte < 16; byte++) next ^= dv_zlib_tables[15 - byte][at[byte]];
    for (int byte = 0; byte < 4; byte++)
      next ^= dv_zlib_tables[15 - byte][(at[byte] ^ crc >> 8 * byte) & 255];
  }
  for (; size; size--) crc = crc >> 8 ^ dv_zlib_tables[0][(crc ^ *at++) & 255];
  return ~crc;
}

#ifdef DV_CRC_TARGET
DV_CRC_TARGET static inline uint32_t dv_crc_by_instruction(uint32_t crc, const uint8_t *at,
                                                           size_t size) {
  uint64_t word;
  for (crc = ~crc; size >= 8; at += 8, size -= 8) {
    memcpy(&word, at, 8);
    crc = dv_crc_word(crc, word);
  }
  for (; size; size--) crc = dv_crc_byte(crc, *at++);
  return ~crc;
}
#else
#define dv_crc_by_instruction dv_crc_by_table
#endif

static inline uint32_t dv_crc(uint32_t crc, const uint8_t *at, size_t size) {
  return dv_has_crc_instruction ? dv_crc_by_instruction(crc, at, size)
                                : dv_crc_by_table(crc, at, size);
}
