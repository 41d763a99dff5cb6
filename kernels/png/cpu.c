/* The CPU back end. A strip takes two parallel passes over its bands: the first converts and plans
 * each, and the second compresses each to one IDAT chunk. */
#include <libdeflate.h>
#include <zlib.h>

#include "png/band_deflate.h"
#include "png/container.h"

/* Small images are grouped into tasks of about this size, which amortizes waking a thread. */
static constexpr gsize TASK_BYTES = 64 * GPF_KIB;
/* A frame of this size has bands for all threads, so a few in flight only fill the serial gaps. */
static constexpr gsize BYTES_IN_FLIGHT_PER_THREAD = 4 * GPF_MIB;
static constexpr gsize MAX_BYTES_IN_FLIGHT = 128 * GPF_MIB;
static constexpr guint MIN_FRAMES_IN_FLIGHT = 3;

/* An IDAT chunk. The last of an image lacks its Adler-32 and CRC until all others are complete. */
typedef struct {
  gsize data_end; /* the offset after the deflate data, in the output of its task */
  guint32 crc;    /* up to `data_end` */
  guint32 adler;
  guint32 scanline_bytes;
} Chunk;

typedef struct {
  GpfBytes *output;
  GError *error;
} TaskResult;

/* State that persists from one strip to the next. */
typedef struct {
  GpfContext *context;
  const GpfPngJob *job;
  const GpfBytes *container;
  GPtrArray *outputs;
  gsize *ends;
  gsize size;
  guint32 adler;
} JobState;

/* Bands are numbered across all images of the strip. */
typedef struct {
  const JobState *state;
  const GpfPngRows *rows;
  GpfPngImage first_image;
  gsize bands_per_image, bands_per_task, band_count;
  GpfPngBandPlan *plans;
  Chunk *chunks;
  TaskResult *results;
} Strip;

static GpfPngImage get_image(const Strip *strip, gsize band) {
  GpfPngImage image = strip->first_image;
  image.data += band / strip->bands_per_image * image.pitch;
  return image;
}

static bool starts_image(const Strip *strip, gsize band) {
  return band % strip->bands_per_image == 0 &&
         strip->rows->first_row % strip->state->job->height == 0;
}

static bool ends_image(const Strip *strip, gsize band) {
  return (band + 1) % strip->bands_per_image == 0 &&
         (strip->rows->first_row + strip->rows->row_count) % strip->state->job->height == 0;
}

static gsize get_task_end(const Strip *strip, gsize task) {
  return MIN((task + 1) * strip->bands_per_task, strip->band_count);
}

static void plan_bands(gpointer data, gsize task) {
  const Strip *strip = data;
  const GpfPngJob *job = strip->state->job;
  for (gsize band = task * strip->bands_per_task; band < get_task_end(strip, task); band++) {
    const GpfPngImage image = get_image(strip, band);
    const guint32 index = band % strip->bands_per_image;
    const GpfPngImage rows = gpf_png_slice_band(&image, index);
    if (strip->rows->pixels.needs_conversion) {
      GpfPixels pixels = strip->rows->pixels;
      gpf_pixels_skip_images(&pixels, band / strip->bands_per_image);
      gpf_pixels_convert_rows(
          &pixels, strip->rows->first_y + (gsize)index * gpf_png_get_band_height(image.row_bytes),
          rows.row_count, (guint8 *)rows.data);
    }
    if (gpf_png_may_filter(job))
      strip->plans[band] = gpf_png_plan_band(&rows);
    else if (job->level > 0)
      strip->plans[band] = gpf_png_plan_palette_band(&rows);
  }
}

static gsize get_header_size(const GpfBytes *container) {
  return container->size - GPF_PNG_IEND_BYTES;
}

/* The most that a band's output can have besides its deflate data. */
static gsize get_max_overhead(const GpfBytes *container) {
  return container->size + GPF_PNG_ZLIB_HEADER_BYTES + (gsize)4 * GPF_PNG_FIELD_BYTES;
}

/* Writes a band's chunk at `offset` of `output`, with the container around it if it starts or ends
 * an image. Returns the offset after it. */
static gsize write_chunk(const Strip *strip, gsize band, const GpfPngBandOutput *deflated,
                         guint8 *output, gsize offset) {
  const GpfBytes *container = strip->state->container;
  const bool is_first = starts_image(strip, band), is_last = ends_image(strip, band);
  guint8 *next =
      mempcpy(output + offset, container->data, is_first ? get_header_size(container) : 0);
  gsize wrapper_size =
      (is_first ? GPF_PNG_ZLIB_HEADER_BYTES : 0) + (is_last ? GPF_PNG_FIELD_BYTES : 0);
  guint8 *type = gpf_png_store_field(next, deflated->size + wrapper_size, GPF_PNG_FIELD_BYTES);
  next = gpf_png_store_field(type, GPF_PNG_IDAT_TYPE, GPF_PNG_FIELD_BYTES);
  if (is_first)
    next = gpf_png_store_field(next, GPF_PNG_ZLIB_HEADER, GPF_PNG_ZLIB_HEADER_BYTES);
  guint32 crc =
      libdeflate_crc32(libdeflate_crc32(0, type, next - type), deflated->data, deflated->size);
  next = mempcpy(next, deflated->data, deflated->size);
  strip->chunks[band] = (Chunk){next - output, crc, deflated->adler, deflated->scanline_bytes};
  if (is_last)
    next = mempcpy(next + (gsize)2 * GPF_PNG_FIELD_BYTES,
                   container->data + get_header_size(container), GPF_PNG_IEND_BYTES);
  else
    next = gpf_png_store_field(next, crc, GPF_PNG_FIELD_BYTES);
  return next - output;
}

/* Grows `output`, whose first `size` bytes are in use, for `extra_size` more. */
static gboolean reserve_output(GpfContext *context, GpfBytes **output, gsize size, gsize extra_size,
                               GError **error) {
  if (*output && size + extra_size <= (*output)->size)
    return TRUE;
  g_autoptr(GpfBytes) previous = *output;
  *output = gpf_bytes_new(context, GPF_MEMORY_HOST, 4 * size + extra_size, error);
  if (*output && previous)
    memcpy((*output)->data, previous->data, size);
  return *output != nullptr;
}

static GpfBytes *compress_bands(const Strip *strip, gsize task, GError **error) {
  const JobState *state = strip->state;
  if (!gpf_context_check_not_cancelled(state->context, error))
    return nullptr;
  g_autoptr(GpfBytes) scratch = gpf_bytes_new(
      state->context, GPF_MEMORY_HOST, gpf_png_get_band_scratch_size(&strip->first_image), error);
  if (!scratch)
    return nullptr;
  g_autoptr(GpfBytes) output = nullptr;
  gsize size = 0;
  for (gsize band = task * strip->bands_per_task; band < get_task_end(strip, task); band++) {
    const guint32 index = band % strip->bands_per_image;
    const GpfPngBandInput input = {get_image(strip, band), &strip->plans[band - index], index,
                                   state->job->level, ends_image(strip, band)};
    const GpfPngBandOutput deflated = gpf_png_deflate_band(&input, scratch->data);
    if (!reserve_output(state->context, &output, size,
                        deflated.size + get_max_overhead(state->container), error))
      return nullptr;
    size = write_chunk(strip, band, &deflated, output->data, size);
  }
  return output ? gpf_bytes_slice(output, 0, size) : nullptr;
}

static void run_compression_task(gpointer data, gsize task) {
  const Strip *strip = data;
  strip->results[task].output = compress_bands(strip, task, &strip->results[task].error);
}

/* Completes the files that end in the output of a task, and takes that output. */
static void append_output(JobState *state, const Strip *strip, gsize task) {
  GpfBytes *output = g_steal_pointer(&strip->results[task].output);
  for (gsize band = task * strip->bands_per_task; band < get_task_end(strip, task); band++) {
    const Chunk *chunk = &strip->chunks[band];
    state->adler = starts_image(strip, band)
                       ? chunk->adler
                       : adler32_combine(state->adler, chunk->adler, chunk->scanline_bytes);
    if (!ends_image(strip, band))
      continue;
    guint8 *adler = output->data + chunk->data_end;
    guint8 *crc = gpf_png_store_field(adler, state->adler, GPF_PNG_FIELD_BYTES);
    guint8 *end = gpf_png_store_field(crc, libdeflate_crc32(chunk->crc, adler, GPF_PNG_FIELD_BYTES),
                                      GPF_PNG_FIELD_BYTES);
    *state->ends++ = state->size + (end - output->data) + GPF_PNG_IEND_BYTES;
  }
  state->size += output->size;
  g_ptr_array_add(state->outputs, output);
}

static gboolean encode_strip(JobState *state, const GpfPngRows *rows, GError **error) {
  const GpfPngJob *job = state->job;
  g_autoptr(GpfBytes) converted = nullptr;
  if (rows->pixels.needs_conversion &&
      !(converted = gpf_bytes_new(state->context, GPF_MEMORY_HOST, rows->row_count * job->row_bytes,
                                  error)))
    return FALSE;
  Strip strip = {state, rows,
                 .first_image =
                     gpf_png_get_image(job, rows, converted ? converted->data : nullptr)};
  strip.bands_per_image = gpf_png_count_bands(&strip.first_image);
  strip.bands_per_task = MAX(TASK_BYTES / (strip.first_image.row_count * (job->row_bytes + 1)), 1);
  strip.band_count = rows->row_count / strip.first_image.row_count * strip.bands_per_image;
  const gsize task_count = (strip.band_count - 1) / strip.bands_per_task + 1;
  g_autofree GpfPngBandPlan *plans = strip.plans = g_new0(GpfPngBandPlan, strip.band_count);
  g_autofree Chunk *chunks = strip.chunks = g_new(Chunk, strip.band_count);
  g_autofree TaskResult *results = strip.results = g_new0(TaskResult, task_count);

  if (converted || job->level > 0)
    gpf_context_parallel_for(state->context, task_count, plan_bands, &strip);
  for (gsize band = 0; band < strip.band_count; band += strip.bands_per_image)
    gpf_png_reconcile_plans(plans + band, strip.bands_per_image);
  gpf_context_parallel_for(state->context, task_count, run_compression_task, &strip);

  gboolean is_complete = TRUE;
  for (gsize task = 0; task < task_count; task++) {
    if (is_complete && results[task].error) {
      g_propagate_error(error, g_steal_pointer(&results[task].error));
      is_complete = FALSE;
    }
    if (is_complete)
      append_output(state, &strip, task);
    g_clear_pointer(&results[task].output, gpf_bytes_unref);
    g_clear_error(&results[task].error);
  }
  return is_complete;
}

static GpfBytes *encode_job(GpfExecutor *executor, const GpfPngJob *job, gsize *ends,
                            GError **error) {
  g_autoptr(GpfBytes) container = gpf_png_write_container(job, error);
  if (!container)
    return nullptr;
  g_autoptr(GPtrArray) outputs = g_ptr_array_new_with_free_func((GDestroyNotify)gpf_bytes_unref);
  JobState state = {gpf_executor_get_context(executor), job, container, outputs, .ends = ends};
  GpfPngRows rows;
  for (guint64 row = 0; row < (guint64)job->image_count * job->height; row += rows.row_count) {
    if (!gpf_png_get_rows(executor, job, row, &rows, error))
      return nullptr;
    g_autoptr(GpfBytes) storage = rows.storage;
    if (!encode_strip(&state, &rows, error))
      return nullptr;
  }
  return gpf_executor_gather(executor, (GpfBytes **)outputs->pdata, outputs->len, error);
}

static GpfBatchLimits get_batch_limits(const GpfContext *context, gsize frame_bytes) {
  guint thread_count = gpf_context_get_thread_count(context);
  gsize frame_count =
      MAX(thread_count * BYTES_IN_FLIGHT_PER_THREAD / frame_bytes, MIN_FRAMES_IN_FLIGHT);
  return (GpfBatchLimits){
      .max_in_flight = MIN(MIN(frame_count, thread_count), MAX_BYTES_IN_FLIGHT / frame_bytes),
      .max_segments = 1};
}

const GpfPngBackend gpf_png_cpu = {.encode = encode_job, .get_batch_limits = get_batch_limits};
