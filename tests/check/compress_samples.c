#include "compress_samples.h"

static void append_run(GByteArray *data, guint8 value, guint length) {
  g_byte_array_set_size(data, data->len + length);
  for (guint i = 1; i <= length; i++)
    data->data[data->len - i] = value;
}

static void append_random(GByteArray *data, GRand *random, guint value_count, gsize count) {
  for (gsize i = 0; i < count; i++)
    append_run(data, 'a' + g_rand_int_range(random, 0, value_count), 1);
}

static void append_copy(GByteArray *data, guint source_offset, gsize count) {
  for (gsize i = 0; i < count; i++)
    append_run(data, data->data[source_offset + i], 1);
}

static void append_word(GByteArray *data, GRand *random) {
  guint word = g_rand_int_range(random, 0, 1 << g_rand_int_range(random, 1, 13));
  for (guint letters = (word + 1) * 2654435761U >> word % 23; letters > 0; letters /= 26)
    append_run(data, 'a' + letters % 26, 1);
  append_run(data, ' ', 1);
}

static void append_record(GByteArray *data, GRand *random) {
  g_autofree char *line = g_strdup_printf(
      "<item kind=\"%d\"><name>all of this is the same each time</name><size>%d</size></item>\n",
      g_rand_int_range(random, 0, 3), g_rand_int_range(random, 0, 40));
  for (const char *letter = line; *letter; letter++)
    append_run(data, *letter, 1);
}

static void append_random_run(GByteArray *data, GRand *random) {
  static const guint lengths[] = {1, 2, 3, 4, 5, 17, 254, 255, 256, 258, 259, 510, 514, 9000};
  guint choices = g_rand_int_range(random, 1, G_N_ELEMENTS(lengths) + 1);
  append_run(data, g_rand_int_range(random, 0, 5), lengths[g_rand_int_range(random, 0, choices)]);
}

static void append_period(GByteArray *data, GRand *random, guint period, gsize count) {
  append_random(data, random, 256, period);
  append_copy(data, data->len - period, count);
}

static void append_sample_data(GByteArray *data, Sample sample, GRand *random, gsize size) {
  switch (sample) {
  case SAMPLE_TEXT:
    append_word(data, random);
    break;
  case SAMPLE_RECORDS:
    append_record(data, random);
    break;
  case SAMPLE_RUNS:
    append_random_run(data, random);
    break;
  case SAMPLE_RUNS_OF_FOUR:
    append_run(data, data->len / 4 % 2 * 100 + g_rand_int_range(random, 0, 100), 4);
    break;
  case SAMPLE_ONE_VALUE:
    append_run(data, 251, size);
    break;
  case SAMPLE_SHORT_PERIOD:
  case SAMPLE_BROKEN_PERIOD:
    append_period(data, random, g_rand_int_range(random, 2, 10), size);
    for (int i = sample == SAMPLE_BROKEN_PERIOD ? 5 : 0; i > 0; i--)
      data->data[g_rand_int_range(random, 0, size)] = g_rand_int(random);
    break;
  case SAMPLE_LONG_PERIOD:
    append_period(data, random, size / (3 + g_rand_int(random) % (1 << size % 9)) + 1, size);
    break;
  case SAMPLE_NESTED_PERIODS:
    for (int bar = 0; bar < 4; bar++)
      append_period(data, random, 3, size / 40);
    append_copy(data, 0, size);
    break;
  case SAMPLE_FIBONACCI:
    g_byte_array_append(data, (const guint8 *)"ab", 2);
    for (guint previous_length = 1; data->len < size; previous_length = data->len - previous_length)
      append_copy(data, 0, previous_length);
    break;
  default:
    append_random(data, random, sample == SAMPLE_TWO_VALUES ? 2 : 256, size);
  }
}

GBytes *sample_new(Sample sample, GRand *random, gsize size) {
  GByteArray *data = g_byte_array_new();
  while (data->len < size)
    append_sample_data(data, sample, random, size);
  return g_byte_array_free_to_bytes(g_byte_array_set_size(data, size));
}
