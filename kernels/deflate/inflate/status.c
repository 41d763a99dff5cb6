#include "deflate/inflate/status.h"

const char *gpf_inflate_get_status_text(GpfInflateStatus status) {
  static const char *const texts[] = {
      [GPF_INFLATE_OK] = "no error",
      [GPF_INFLATE_STREAM_END] = "end of stream",
      [GPF_INFLATE_TRUNCATED] = "unexpected end of stream",
      [GPF_INFLATE_OUTPUT_FULL] = "the output exceeds the expected size",
      [GPF_INFLATE_FAILED] = "the back end failed",
      [GPF_INFLATE_BAD_BLOCK_TYPE] = "invalid block type",
      [GPF_INFLATE_BAD_STORED_SIZE] = "a stored block's length differs from its complement",
      [GPF_INFLATE_BAD_SYMBOL_COUNT] = "more than 286 literal/length or 30 distance symbols",
      [GPF_INFLATE_BAD_PRECODE] = "the code length code is incomplete or oversubscribed",
      [GPF_INFLATE_BAD_REPEAT] = "invalid repetition of a code length",
      [GPF_INFLATE_BAD_LITERAL_LENGTHS] =
          "the literal/length code is incomplete, oversubscribed or has no end-of-block symbol",
      [GPF_INFLATE_BAD_DISTANCE_LENGTHS] = "the distance code is incomplete or oversubscribed",
      [GPF_INFLATE_BAD_LITERAL_CODE] = "invalid literal/length code",
      [GPF_INFLATE_BAD_DISTANCE_CODE] = "invalid distance code",
      [GPF_INFLATE_BAD_DISTANCE] = "a match distance exceeds the output so far",
  };
  return texts[status];
}
