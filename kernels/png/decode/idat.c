/* The zlib stream in a file's IDAT chunks.
 *
 * The host gathers the chunks and checks their CRCs for the GPU too: it has to copy them to pinned
 * memory anyway, and the CRC then costs little, since the data is in the cache. */
#include "png/decode/file.h"

/* The data per task: enough to amortize waking a thread. */
static constexpr gsize TASK_BYTES = GPF_MIB;

static constexpr gsize ZLIB_HEADER_SIZE = GPF_PNG_ZLIB_HEADER_SIZE;
static constexpr gsize ADLER32_SIZE = 4;

/* Consecutive chunks of one file. */
typedef struct {
  GpfPngFile *file;
  guint first_chunk;
  guint chunk_count;
  guint8 *destination; /* or nullptr */
  GError *error;
} GatherTask;

static const GpfPngChunk *get_chunk(const GpfPngFile *file, guint index) {
  return &g_array_index(file->idat_chunks, GpfPngChunk, index);
}

gsize gpf_png_read_idat(const GpfPngFile *file, GpfPngIdatCursor *cursor, guint8 *destination,
                        gsize size) {
  gsize read_size = 0;
  while (read_size < size && cursor->chunk_index < file->idat_chunks->len) {
    const GpfPngChunk *chunk = get_chunk(file, cursor->chunk_index);
    if (cursor->offset >= chunk->size) {
      *cursor = (GpfPngIdatCursor){cursor->chunk_index + 1, cursor->offset - chunk->size};
      continue;
    }
    gsize part_size = MIN(size - read_size, chunk->size - cursor->offset);
    memcpy(destination + read_size, chunk->data + cursor->offset, part_size);
    cursor->offset += part_size;
    read_size += part_size;
  }
  return read_size;
}

/* Converts an offset in the zlib stream to one in the file. */
static gsize get_file_offset(const GpfPngFile *file, gsize zlib_offset) {
  guint index = 0;
  while (index + 1 < file->idat_chunks->len && zlib_offset >= get_chunk(file, index)->size)
    zlib_offset -= get_chunk(file, index++)->size;
  return get_chunk(file, index)->offset + GPF_PNG_CHUNK_HEADER_SIZE + zlib_offset;
}

G_GNUC_PRINTF(3, 4)
static gboolean reject_stream(GpfPngFile *file, gsize zlib_offset, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *cause = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_set_error(&file->error, GPF_ERROR, GPF_ERROR_CORRUPT,
              "Invalid image data at byte offset %zu: %s.", get_file_offset(file, zlib_offset),
              cause);
  return FALSE;
}

static gboolean reject_truncated_stream(GpfPngFile *file) {
  return reject_stream(file, file->zlib_size, "unexpected end of the zlib stream");
}

/* PNG allows only deflate, with a window of up to 32 KiB and no preset dictionary. */
static gboolean check_zlib_header(GpfPngFile *file) {
  guint8 bytes[ZLIB_HEADER_SIZE] = {};
  if (gpf_png_read_idat(file, &(GpfPngIdatCursor){}, bytes, sizeof bytes) < sizeof bytes)
    return reject_truncated_stream(file);
  guint method = bytes[0] & 0x0f;
  guint window_log2 = (bytes[0] >> 4) + 8;
  bool has_dictionary = bytes[1] & 0x20;
  guint header = bytes[0] << 8 | bytes[1];
  return (method == 8 && window_log2 <= 15 && !has_dictionary && header % 31 == 0) ||
         reject_stream(file, 0, "invalid zlib header 0x%04x", header);
}

static void append_gather_tasks(GArray *tasks, GpfPngFile *file, GpfBytes *zlib_streams) {
  gsize offset = file->zlib_offset;
  for (guint index = 0; index < file->idat_chunks->len;) {
    GatherTask task = {file, index,
                       .destination = zlib_streams ? zlib_streams->data + offset : nullptr};
    for (gsize end = offset + TASK_BYTES; index < file->idat_chunks->len && offset < end; index++)
      offset += get_chunk(file, index)->size;
    task.chunk_count = index - task.first_chunk;
    g_array_append_val(tasks, task);
  }
}

static void run_gather_task(gpointer data, gsize index) {
  GatherTask *task = (GatherTask *)data + index;
  for (guint i = 0; i < task->chunk_count; i++) {
    const GpfPngChunk *chunk = get_chunk(task->file, task->first_chunk + i);
    if (!gpf_png_check_crc(chunk, &task->error))
      return;
    if (task->destination)
      task->destination = mempcpy(task->destination, chunk->data, chunk->size);
  }
}

void gpf_png_check_idat(GpfContext *context, GpfPngFile *files, guint file_count,
                        GpfBytes *zlib_streams) {
  g_autoptr(GArray) tasks = g_array_new(FALSE, FALSE, sizeof(GatherTask));
  for (guint i = 0; i < file_count; i++)
    append_gather_tasks(tasks, &files[i], zlib_streams);
  if (zlib_streams && zlib_streams->size > TASK_BYTES)
    gpf_context_parallel_for(context, tasks->len, run_gather_task, tasks->data);
  else
    for (guint i = 0; i < tasks->len; i++)
      run_gather_task(tasks->data, i);

  for (guint i = 0; i < tasks->len; i++) {
    GatherTask *task = &g_array_index(tasks, GatherTask, i);
    if (task->error)
      g_propagate_error(task->file->error ? nullptr : &task->file->error, task->error);
  }
  for (guint i = 0; i < file_count && !files[i].error; i++)
    check_zlib_header(&files[i]);
}

GpfInflateStream gpf_png_get_deflate_stream(const GpfPngFile *file, guint8 *scanlines) {
  return (GpfInflateStream){.input_offset = file->zlib_offset + ZLIB_HEADER_SIZE,
                            .input_size = file->zlib_size - ZLIB_HEADER_SIZE,
                            .output = scanlines,
                            .output_capacity = file->layout.scanline_bytes};
}

gboolean gpf_png_check_inflated_stream(GpfPngFile *file, const GpfInflateStream *stream) {
  gsize end_offset = ZLIB_HEADER_SIZE + stream->end_offset;
  gsize expected_size = file->layout.scanline_bytes;
  if (gpf_inflate_status_is_corrupt(stream->status))
    return reject_stream(file, end_offset, "%s", gpf_inflate_get_status_text(stream->status));
  if (stream->status == GPF_INFLATE_OUTPUT_FULL)
    return reject_stream(file, 0, "it decompresses to more than the %zu bytes that IHDR specifies",
                         expected_size);
  if (stream->status == GPF_INFLATE_TRUNCATED || end_offset + ADLER32_SIZE > file->zlib_size)
    return reject_truncated_stream(file);
  return stream->output_size == expected_size ||
         reject_stream(file, end_offset, "it decompresses to %zu bytes, but IHDR specifies %zu",
                       stream->output_size, expected_size);
}

void gpf_png_check_scanlines(GpfPngFile *file, const GpfInflateStream *stream, guint32 adler,
                             GpfPngFilterPosition first_invalid_filter) {
  gsize adler_offset = ZLIB_HEADER_SIZE + stream->end_offset;
  guint8 bytes[ADLER32_SIZE] = {};
  gpf_png_read_idat(file, &(GpfPngIdatCursor){0, adler_offset}, bytes, sizeof bytes);
  guint32 stored_adler = gpf_png_read_uint32(bytes);
  gsize end_offset = adler_offset + ADLER32_SIZE;
  if (adler != stored_adler)
    reject_stream(file, adler_offset, "Adler-32 mismatch (stored %08x, computed %08x)",
                  stored_adler, adler);
  else if (first_invalid_filter != GPF_PNG_NO_INVALID_FILTER)
    reject_stream(file, 0, "filter type %u at offset %" G_GUINT64_FORMAT " after decompression",
                  (guint)(first_invalid_filter & 0xff), first_invalid_filter >> 8);
  else if (end_offset < file->zlib_size && !file->warning)
    g_set_error(&file->warning, GPF_ERROR, GPF_ERROR_CORRUPT,
                "The image data has %zu bytes after the zlib stream, at byte offset %zu.",
                file->zlib_size - end_offset, get_file_offset(file, end_offset));
}
