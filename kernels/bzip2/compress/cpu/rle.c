/* Run-length encoding, 64 bytes at a time. Each window starts at the start of a run. */
#include "bzip2/compress/cpu/byte_masks.h"
#include "bzip2/compress/cpu/stages.h"

#define WINDOW_BYTES 64
/* The worst case is runs of exactly four bytes. */
#define MAX_WINDOW_OUTPUT_BYTES (WINDOW_BYTES + WINDOW_BYTES / GPF_BZ_RUN_THRESHOLD)

GPF_ALWAYS_INLINE guint measure_run(GpfIsa isa, const guint8 *input, gsize input_size) {
  if (input_size > GPF_BZ_MAX_RUN_LENGTH + 64)
    return 1 + count_equal_bytes(isa, input, input + 1, GPF_BZ_MAX_RUN_LENGTH - 1);
  guint length = 1;
  while (length < MIN(input_size, GPF_BZ_MAX_RUN_LENGTH) && input[length] == input[0])
    length++;
  return length;
}

/* The runs that end inside a window. In each mask, bit i refers to byte i. */
typedef struct {
  guint size;
  guint64 run_ends;
  guint64 long_run_starts; /* bytes that start four equal bytes */
} Window;

/* Reads WINDOW_BYTES + 1 bytes. */
GPF_ALWAYS_INLINE Window scan_window(GpfIsa isa, const guint8 *input) {
  guint64 run_ends = get_unequal_mask(isa, input, input + 1);
  if (!run_ends)
    return (Window){};
  guint unused_bits = __builtin_clzll(run_ends);
  guint64 repeats = ~run_ends & G_MAXUINT64 >> unused_bits;
  return (Window){WINDOW_BYTES - unused_bits, run_ends, repeats & repeats >> 1 & repeats >> 2};
}

GPF_ALWAYS_INLINE GpfBzExtent measure_runs(GpfIsa isa, const guint8 *input, gsize input_size,
                                           guint32 capacity) {
  gsize offset = 0;
  guint32 encoded_size = 0;
  guint length = 0;
  while (offset < input_size) {
    if (input_size - offset > WINDOW_BYTES && capacity - encoded_size >= MAX_WINDOW_OUTPUT_BYTES) {
      __builtin_prefetch(input + offset + 1024);
      Window window = scan_window(isa, input + offset);
      /* A long run gains its count, and loses each byte after the fourth. */
      guint64 starts = window.long_run_starts;
      encoded_size += window.size + __builtin_popcountll(starts & ~(starts << 1)) -
                      __builtin_popcountll(starts & starts << 1);
      offset += window.size;
      if (window.size > 0)
        continue;
    }
    length = measure_run(isa, input + offset, input_size - offset);
    if (gpf_bz_get_encoded_run_size(length) > capacity - encoded_size)
      break;
    offset += length;
    encoded_size += gpf_bz_get_encoded_run_size(length);
  }
  return (GpfBzExtent){offset, encoded_size, length};
}

GPF_DEFINE_DISPATCHED(GpfBzExtent, gpf_bz_measure_runs, measure_runs,
                      (const guint8 *input, gsize input_size, guint32 capacity), input, input_size,
                      capacity)

/* Reads 2 * WINDOW_BYTES bytes. Returns the end of the output. */
GPF_ALWAYS_INLINE guint8 *encode_window(const guint8 *input, Window window, guint8 *output) {
  guint offset = 0;
  for (guint64 starts = window.long_run_starts; starts; starts &= starts + (starts & -starts)) {
    guint start = __builtin_ctzll(starts);
    guint length = __builtin_ctzll(window.run_ends >> start) + 1;
    memcpy(output, input + offset, WINDOW_BYTES);
    output += start - offset + GPF_BZ_RUN_THRESHOLD;
    *output++ = length - GPF_BZ_RUN_THRESHOLD;
    offset = start + length;
  }
  memcpy(output, input + offset, WINDOW_BYTES);
  return output + window.size - offset;
}

GPF_ALWAYS_INLINE void encode_runs(GpfIsa isa, const guint8 *input, gsize input_size,
                                   guint8 *output) {
  for (const guint8 *end = input + input_size; input < end;) {
    Window window = end - input >= 2 * WINDOW_BYTES ? scan_window(isa, input) : (Window){};
    if (window.size > 0) {
      output = encode_window(input, window, output);
      input += window.size;
    } else {
      guint length = measure_run(isa, input, end - input);
      memset(output, *input, GPF_BZ_RUN_THRESHOLD);
      output[GPF_BZ_RUN_THRESHOLD] = length - GPF_BZ_RUN_THRESHOLD;
      output += gpf_bz_get_encoded_run_size(length);
      input += length;
    }
  }
}

GPF_DEFINE_DISPATCHED(void, gpf_bz_encode_runs, encode_runs,
                      (const guint8 *input, gsize input_size, guint8 *output), input, input_size,
                      output)
