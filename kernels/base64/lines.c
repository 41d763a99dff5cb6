#include "base64/lines.h"

/* The layout excludes this many trailing bytes, which may contain padding and PEM's END line. */
#define TAIL_MARGIN 128

/* Decodes until the end of a group coincides with the end of an output vector. */
static gboolean decode_prologue(const GpfBase64Text *sample, GpfBase64Reader *reader,
                                GpfBase64LineLayout *layout) {
  while (layout->prologue_size < sizeof layout->prologue && reader->offset < sample->size &&
         gpf_base64_decode_token(sample, reader, layout->prologue)) {
    guint32 previous_size = layout->prologue_size;
    layout->prologue_size = gpf_base64_get_output_size(&reader->summary);
    if (layout->prologue_size > previous_size &&
        layout->prologue_size % GPF_BASE64_VECTOR_SIZE == 0 && reader->summary.char_count % 4 == 0)
      return TRUE;
  }
  return FALSE;
}

static gboolean measure_lines(const GpfBase64Text *sample, GpfBase64LineLayout *layout) {
  guint32 first_break = gpf_base64_find_line_end(sample, layout->start, sample->size);
  if (first_break + 1 >= sample->size)
    return first_break == sample->size;

  layout->break_size = sample->kinds[sample->data[first_break + 1]] == GPF_BASE64_LINE_END ? 2 : 1;
  guint32 second_break =
      gpf_base64_find_line_end(sample, first_break + layout->break_size, sample->size);
  layout->line_length = second_break - first_break - layout->break_size;
  layout->column = layout->line_length - 1 - (first_break - layout->start);
  return !sample->strict && second_break < sample->size &&
         layout->line_length >= GPF_BASE64_VECTOR_SIZE &&
         first_break - layout->start < layout->line_length;
}

gboolean gpf_base64_predict_layout(const GpfBase64Text *sample, guint32 size,
                                   GpfBase64Reader *reader, GpfBase64LineLayout *layout) {
  *layout = (GpfBase64LineLayout){.line_length = G_MAXINT32};
  if (!decode_prologue(sample, reader, layout))
    return FALSE;
  layout->start = reader->offset;
  if (size < layout->start + TAIL_MARGIN || !measure_lines(sample, layout))
    return FALSE;
  guint64 usable_size = size - layout->start - TAIL_MARGIN;
  layout->vector_count = usable_size * layout->line_length /
                         (layout->line_length + layout->break_size) / GPF_BASE64_VECTOR_SIZE;
  return TRUE;
}
