/* Times both codecs on data that is already on the GPU, as one batch: base64_rate BYTES
 *
 * Prints a line for each measurement: its name, the bytes read and written, and the median
 * seconds of the whole call, launches and waits included. Every output byte is checked. */
#include <stdio.h>
#include <stdlib.h>

#include "../check/base64_oracle.h"
#include "../check/support.h"

#define RUN_COUNT 9
/* The data repeats after this many bytes: whole lines, and no multiple of a tile. */
#define PERIOD_BYTES ((gsize)57 * 100003)

/* Periodic data on the GPU, and one period of it on the host. */
typedef struct {
  GpfBytes *device_bytes;
  GBytes *period;
} PeriodicData;

static PeriodicData create_data(GpfExecutor *executor, GBytes *period, guint period_count) {
  g_autoptr(GpfBytes) device_period =
      test_upload(executor, g_bytes_get_data(period, nullptr), g_bytes_get_size(period));
  g_autofree GpfBytes **slices = g_new(GpfBytes *, period_count);
  for (guint i = 0; i < period_count; i++)
    slices[i] = device_period;
  g_autoptr(GError) error = nullptr;
  PeriodicData data = {gpf_executor_gather(executor, slices, period_count, &error), period};
  g_assert_no_error(error);
  return data;
}

static void clear_data(PeriodicData *data) {
  gpf_bytes_unref(data->device_bytes);
  g_bytes_unref(data->period);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PeriodicData, clear_data)

static void verify_output(GpfExecutor *executor, GpfBytes *output, const PeriodicData *expected) {
  g_assert_cmpuint(output->size, ==, expected->device_bytes->size);
  gsize period = g_bytes_get_size(expected->period);
  for (gsize offset = 0; offset < output->size; offset += period) {
    g_autoptr(GpfBytes) slice = gpf_bytes_slice(output, offset, period);
    g_autoptr(GpfBytes) host = gpf_executor_download(executor, slice, nullptr);
    g_assert_cmpmem(host->data, host->size, g_bytes_get_data(expected->period, nullptr), period);
  }
}

static int compare_durations(const void *a, const void *b) {
  return (*(const gint64 *)a > *(const gint64 *)b) - (*(const gint64 *)a < *(const gint64 *)b);
}

static void print_median(const char *name, gsize bytes, gint64 microseconds[RUN_COUNT]) {
  qsort(microseconds, RUN_COUNT, sizeof *microseconds, compare_durations);
  gint64 median = microseconds[RUN_COUNT / 2];
  printf("%s: %" G_GSIZE_FORMAT " %.6f\n", name, bytes, (double)median / G_USEC_PER_SEC);
}

static void time_copy(GpfExecutor *executor, GpfBytes *source) {
  g_autoptr(GpfBytes) destination = gpf_executor_alloc(executor, source->size, nullptr);
  gint64 durations[RUN_COUNT];
  for (int i = 0; i < RUN_COUNT; i++) {
    gint64 start = g_get_monotonic_time();
    g_assert_true(destination &&
                  gpf_executor_start_upload(executor, destination, source, nullptr) &&
                  gpf_executor_wait(executor, nullptr));
    durations[i] = g_get_monotonic_time() - start;
  }
  print_median("copy", 2 * source->size, durations);
}

/* The upper bound from host to host: an upload concurrent with the download of its encoding. Counts
 * only the uploaded bytes. */
static void time_pcie(GpfExecutor *executor, GpfBytes *data) {
  gsize size = MIN(data->size / 4, 16 * GPF_MIB);
  GpfContext *context = gpf_executor_get_context(executor);
  g_autoptr(GpfExecutor) upload_executor = gpf_executor_new(context, GPF_BACKEND_CUDA, nullptr);
  g_autoptr(GpfBytes) source = gpf_bytes_new(context, GPF_MEMORY_PINNED, 3 * size, nullptr);
  g_autoptr(GpfBytes) destination = gpf_executor_alloc(executor, 3 * size, nullptr);
  g_autoptr(GpfBytes) text = gpf_bytes_slice(data, 0, 4 * size);
  g_assert_true(upload_executor && source && destination);
  gint64 durations[RUN_COUNT];
  for (int i = 0; i < RUN_COUNT; i++) {
    gint64 start = g_get_monotonic_time();
    g_assert_true(gpf_executor_start_upload(upload_executor, destination, source, nullptr));
    g_autoptr(GpfBytes) host = gpf_executor_download(executor, text, nullptr);
    g_assert_true(host && gpf_executor_wait(upload_executor, nullptr));
    durations[i] = g_get_monotonic_time() - start;
  }
  print_median("PCIe", source->size, durations);
}

/* Decodes if there is no `format`. */
static void time_codec(GpfExecutor *executor, const char *name, const GpfBase64Format *format,
                       const PeriodicData *input, const PeriodicData *expected) {
  CodecSetup setup = {gpf_executor_get_context(executor), input->device_bytes->size, 0};
  gint64 durations[RUN_COUNT];
  for (int i = 0; i < RUN_COUNT; i++) {
    GpfCodec *codec = format ? gpf_base64_encoder_new(format) : gpf_base64_decoder_new(FALSE);
    g_auto(CodecResult) result = codec_run(setup, codec, &input->device_bytes, 1);
    g_assert_cmpstr(result.error, ==, nullptr);
    durations[i] = result.microseconds;
    if (i == 0)
      verify_output(executor, result.output->pdata[0], expected);
  }
  g_autofree char *label = g_strconcat(format ? "encode " : "decode ", name, nullptr);
  print_median(label, input->device_bytes->size + expected->device_bytes->size, durations);
}

static GString *encode_period(const GpfBase64Format *format, const PeriodicData *unencoded) {
  GString *text = g_string_new(nullptr);
  base64_reference_encode(format, g_bytes_get_data(unencoded->period, nullptr), PERIOD_BYTES, text);
  return text;
}

static void time_format(GpfExecutor *executor, const char *name, guint line_length,
                        const PeriodicData *unencoded) {
  GpfBase64Format format = {.line_length = line_length, .final_newline = line_length > 0};
  g_auto(PeriodicData) text =
      create_data(executor, g_string_free_to_bytes(encode_period(&format, unencoded)),
                  unencoded->device_bytes->size / PERIOD_BYTES);
  time_codec(executor, name, &format, unencoded, &text);
  time_codec(executor, name, nullptr, &text, unencoded);
}

static void time_irregular_lines(GpfExecutor *executor, const PeriodicData *unencoded,
                                 GRand *random) {
  g_autoptr(GString) line = encode_period(&(GpfBase64Format){0}, unencoded);
  GString *irregular_text = g_string_new(nullptr);
  for (gsize offset = 0, size = 0; offset < line->len; offset += size) {
    size = g_rand_int_range(random, 1, 160);
    g_string_append_printf(irregular_text, "%.*s\n", (int)size, line->str + offset);
  }
  g_auto(PeriodicData) text = create_data(executor, g_string_free_to_bytes(irregular_text),
                                          unencoded->device_bytes->size / PERIOD_BYTES);
  time_codec(executor, "irregular lines", nullptr, &text, unencoded);
}

int main(int argc, char **argv) {
  guint64 size = 0;
  if (argc != 2 || !g_ascii_string_to_unsigned(argv[1], 10, 1, GPF_GIB, &size, nullptr)) {
    fprintf(stderr, "usage: %s BYTES, up to 1 GiB\n", argv[0]);
    return 2;
  }
  g_autoptr(GpfContext) context = gpf_context_new(0);
  g_autoptr(GError) error = nullptr;
  gpf_context_open_gpu(context, -1, G_MAXSIZE, &error);
  g_assert_no_error(error);
  g_autoptr(GpfExecutor) executor = gpf_executor_new(context, GPF_BACKEND_CUDA, &error);
  g_assert_no_error(error);

  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  g_auto(PeriodicData) unencoded =
      create_data(executor, test_generate_bytes(random, PERIOD_BYTES), MAX(size / PERIOD_BYTES, 1));
  time_pcie(executor, unencoded.device_bytes);
  time_copy(executor, unencoded.device_bytes);
  time_format(executor, "one line", 0, &unencoded);
  time_format(executor, "lines of 76", 76, &unencoded);
  time_irregular_lines(executor, &unencoded, random);
  return 0;
}
