/* Most base64 is one line, or lines of equal length. A symbol's offset then follows from its index,
 * so a kernel needs no scan and reads the text once. */
#pragma once

#include "base64/decode.h"

G_BEGIN_DECLS

/* The sample size for gpf_base64_predict_layout(): a header and two maximum-length SMTP lines. */
#define GPF_BASE64_SAMPLE_SIZE 4096

/* The symbols per load, and the bytes per store, of the kernel. */
#define GPF_BASE64_VECTOR_SIZE 16

/* The predicted layout of a text, which the kernel verifies for every byte. */
typedef struct {
  guint32 start;  /* in the text: directly after a symbol that ends a group */
  guint32 column; /* of that symbol in its line, from 0 */
  guint32 line_length;
  guint32 break_size;
  guint32 vector_count;

  /* The output of the text before `start`, a whole number of vectors. */
  guint32 prologue_size;
  guint8 prologue[4 * GPF_BASE64_VECTOR_SIZE];
} GpfBase64LineLayout;

/* Decodes the first symbols of `sample`, a host copy of the start of a text of `size` bytes, and
 * measures the lines after them. Returns FALSE if they are unsuitable, which invalidates `reader`.
 */
gboolean gpf_base64_predict_layout(const GpfBase64Text *sample, guint32 size,
                                   GpfBase64Reader *reader, GpfBase64LineLayout *layout);

/* The offset in the text after `symbol_count` symbols of the layout. */
GPF_HOST_DEVICE guint32 gpf_base64_get_layout_offset(const GpfBase64LineLayout *layout,
                                                     guint32 symbol_count) {
  return layout->start + symbol_count +
         (layout->column + symbol_count) / layout->line_length * layout->break_size;
}

G_END_DECLS
