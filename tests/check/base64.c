/* Compares both codecs with the reference implementations, on generated input and batch sizes. */
#include "base64_oracle.h"
#include "support.h"

typedef struct {
  GpfExecutor *executor;
  GRand *random;
} Fixture;

static Fixture create_fixture(void) {
  const char *seed = g_getenv("GPF_SEED");
  return (Fixture){test_executor_new(test_get_backend()),
                   g_rand_new_with_seed(seed ? g_str_hash(seed) : 1)};
}

static void clear_fixture(Fixture *fixture) {
  gpf_executor_free(fixture->executor);
  g_rand_free(fixture->random);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fixture, clear_fixture)

/* GPF_LARGE_TESTS multiplies the iteration count, and GPF_SEED selects other inputs. */
static guint get_iteration_count(guint default_count) {
  return test_is_large() ? 10 * default_count : default_count;
}

/* Fewer iterations on the GPU, where each small batch costs several launches. */
static guint get_small_batch_iteration_count(guint default_count) {
  return get_iteration_count(test_get_backend() == GPF_BACKEND_CUDA ? default_count / 5
                                                                    : default_count);
}

static gsize get_random_below(Fixture *fixture, gsize limit) {
  return g_rand_int_range(fixture->random, 0, (gint32)limit);
}

#define CHOOSE(fixture, choices) (choices)[get_random_below(fixture, G_N_ELEMENTS(choices))]

/* One batch, or up to about `max_batch_count`, run concurrently or sequentially. */
static CodecSetup generate_setup(Fixture *fixture, gsize size, gsize max_batch_count) {
  gsize batch_bytes = get_random_below(fixture, 3) == 0
                          ? size + 1
                          : size / (1 + get_random_below(fixture, max_batch_count)) + 1 +
                                get_random_below(fixture, 3);
  return (CodecSetup){gpf_executor_get_context(fixture->executor), batch_bytes,
                      get_random_below(fixture, 4)};
}

static GString *generate_data(Fixture *fixture, gsize size) {
  g_autoptr(GBytes) bytes = test_generate_bytes(fixture->random, size);
  return g_string_new_len(g_bytes_get_data(bytes, nullptr), (gssize)size);
}

static GpfBase64Format generate_format(Fixture *fixture) {
  static const guint line_lengths[] = {0,  0,  0,  76, 76, 64,  1,    3,
                                       15, 16, 17, 31, 33, 998, 5000, G_MAXINT};
  return (GpfBase64Format){.url_alphabet = get_random_below(fixture, 3) == 0,
                           .padding = get_random_below(fixture, 3) > 0,
                           .line_length = CHOOSE(fixture, line_lengths),
                           .crlf = get_random_below(fixture, 2),
                           .final_newline = get_random_below(fixture, 2),
                           .data_uri = get_random_below(fixture, 3) == 0,
                           .media_type = "image/png"};
}

static void free_frame(gpointer frame) {
  g_string_free(frame, TRUE);
}

static GPtrArray *create_frame_array(void) {
  return g_ptr_array_new_with_free_func(free_frame);
}

static void test_encodes_every_short_size(void) {
  g_auto(Fixture) fixture = create_fixture();
  for (gsize size = 0; size < 100; size++) {
    GpfBase64Format format = generate_format(&fixture);
    g_autoptr(GString) data = generate_data(&fixture, size);
    base64_verify_encoder(generate_setup(&fixture, size, 8), &format, &data, 1);
  }
}

static void test_encodes_across_tiles(void) {
  g_auto(Fixture) fixture = create_fixture();
  for (guint iteration = 0; iteration < get_iteration_count(100); iteration++) {
    GpfBase64Format format = generate_format(&fixture);
    g_autoptr(GString) data = generate_data(&fixture, get_random_below(&fixture, 200000));
    base64_verify_encoder(generate_setup(&fixture, data->len, 4), &format, &data, 1);
  }
}

static gsize generate_frame_size(Fixture *fixture) {
  static const gsize max_sizes[] = {3, 3, 40, 40, 3000, 40000};
  return get_random_below(fixture, CHOOSE(fixture, max_sizes));
}

static void test_encodes_batched_frames(void) {
  g_auto(Fixture) fixture = create_fixture();
  for (guint iteration = 0; iteration < get_iteration_count(30); iteration++) {
    GpfBase64Format format = generate_format(&fixture);
    g_autoptr(GPtrArray) frames = create_frame_array();
    while (frames->len < 40)
      g_ptr_array_add(frames, generate_data(&fixture, generate_frame_size(&fixture)));
    base64_verify_encoder((CodecSetup){gpf_executor_get_context(fixture.executor), GPF_MIB, 1},
                          &format, (GString **)frames->pdata, frames->len);
  }
}

static const char *const text_lines[] = {
    "Certificate:",
    "    Data:",
    "Bag Attributes",
    "subject=CN = example",
    "issuer=",
    "GlobalSign Root CA",
    "==================",
    "Attachment",
    "MyCA",
    "README",
    "my_file-2",
    "# -----BEGIN X----- starts a block",
    "# F\xc5\x91tan\xc3\xbas\xc3\xadtv\xc3\xa1ny 100%20",
    "\xef\xbb\xbf",
    "",
    "  00:b3:4f:9a:",
    "plain words without any punctuation",
    "----------------------------------------------------------------",
    "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
    "begin-base64 644 name",
    "Content-Type: a/b",
};

/* Appends lines of text, which sometimes end near the decoder's 4 KiB prefix or far past it. */
static void append_text_lines(Fixture *fixture, GString *text) {
  static const gsize min_sizes[] = {1, 1, 1, 1, 100, 100, 4050, 9000};
  gsize end = text->len + CHOOSE(fixture, min_sizes);
  const char *repeated_line =
      get_random_below(fixture, 3) == 0 ? CHOOSE(fixture, text_lines) : nullptr;
  const char *line_ending = get_random_below(fixture, 3) == 0 ? "\r\n" : "\n";
  while (text->len < end)
    g_string_append_printf(
        text, "%s%s", repeated_line ? repeated_line : CHOOSE(fixture, text_lines), line_ending);
}

/* Appends `body` with each byte that is not alphanumeric, and a few that are, percent-encoded. */
static void append_escaped(Fixture *fixture, GString *text, const char *body) {
  for (; *body; body++) {
    if (g_ascii_isalnum(*body) && get_random_below(fixture, 50) > 0)
      g_string_append_c(text, *body);
    else
      g_string_append_printf(text, get_random_below(fixture, 2) ? "%%%02X" : "%%%02x", *body);
  }
}

/* Appends one valid sequence in a random format, optionally as a PEM block. */
static void append_sequence(Fixture *fixture, GString *text, gsize size, gboolean is_pem) {
  GpfBase64Format format = generate_format(fixture);
  format.data_uri = !is_pem && (format.data_uri || text->len > 0);
  format.final_newline = TRUE;
  g_autoptr(GString) data = generate_data(fixture, size);
  /* A text of only letters identifies no alphabet. */
  if (get_random_below(fixture, 4) == 0)
    memset(data->str, 'a', get_random_below(fixture, size + 1));
  g_string_append(text, is_pem ? "-----BEGIN PUBLIC KEY-----\n" : "");
  gsize begin = text->len;
  base64_reference_encode(&format, (const guint8 *)data->str, size, text);
  if (format.data_uri && get_random_below(fixture, 4) == 0) {
    gsize body_offset = strchr(text->str + begin, ',') + 1 - text->str;
    g_autofree char *body = g_strdup(text->str + body_offset);
    append_escaped(fixture, g_string_truncate(text, body_offset), body);
    g_string_append_c(text, '\n');
  }
  g_string_append(text, is_pem ? "-----END PUBLIC KEY-----\r\n" : "");
}

static GString *generate_text(Fixture *fixture, gsize size, gboolean strict) {
  GString *text = g_string_new(nullptr);
  if (strict) {
    g_autoptr(GString) data = generate_data(fixture, size);
    base64_reference_encode(&(GpfBase64Format){.padding = TRUE}, (const guint8 *)data->str, size,
                            text);
    return text;
  }
  gboolean is_pem = get_random_below(fixture, 4) == 0;
  gsize sequence_count = get_random_below(fixture, 2) ? 1 : 1 + get_random_below(fixture, 6);
  for (gsize i = 0; i < sequence_count; i++) {
    append_sequence(fixture, text, size / sequence_count, is_pem);
    if (is_pem && get_random_below(fixture, 4) == 0)
      append_text_lines(fixture, text);
  }
  if (get_random_below(fixture, is_pem ? 4 : 50) == 0) {
    g_autoptr(GString) preamble = g_string_new(nullptr);
    append_text_lines(fixture, preamble);
    g_string_prepend(text, preamble->str);
  }
  return text;
}

static const char *const tokens[] = {"A",
                                     "Zg",
                                     "QUJD",
                                     "d",
                                     "data",
                                     "+",
                                     "/",
                                     "-",
                                     "_",
                                     "=",
                                     "==",
                                     "SQ==",
                                     "QU0=",
                                     " ",
                                     "\t",
                                     "\n",
                                     "\n",
                                     "\r\n",
                                     "\r",
                                     "\f",
                                     "\v",
                                     "\n\n",
                                     "-----",
                                     "\ndata:;base64,",
                                     "data:a/b;base64,",
                                     "\nDATA:text/plain;charset=utf-8;BASE64,",
                                     "\ndata:",
                                     ";base64,",
                                     "\n-----BEGIN X-----\n",
                                     "\n-----END X-----\n",
                                     "-----BEGIN ",
                                     "-----END ",
                                     "\xef\xbb\xbf",
                                     "\xff\xfe",
                                     "%",
                                     "%2B",
                                     "%3d",
                                     "%0A",
                                     "%2A",
                                     "#",
                                     "Title",
                                     "two words",
                                     "*",
                                     "\x80"};

/* Mutates one offset, often near a batch boundary or at the end of a line. */
static void mutate_text(Fixture *fixture, GString *text, gsize batch_bytes) {
  gsize offset = get_random_below(fixture, text->len + 1);
  gsize boundary_distance = offset % batch_bytes + get_random_below(fixture, 12);
  if (get_random_below(fixture, 2))
    offset -= MIN(offset, boundary_distance);
  const char *line_end = memchr(text->str + offset, '\n', text->len - offset);
  if (line_end && get_random_below(fixture, 4) == 0)
    offset = line_end - text->str;
  if (get_random_below(fixture, 2) && offset < text->len)
    g_string_erase(text, (gssize)offset, 1);
  if (get_random_below(fixture, 12) == 0) {
    g_autofree char *blanks = g_strnfill(990 + get_random_below(fixture, 50), ' ');
    g_string_insert(text, (gssize)offset,
                    get_random_below(fixture, 2) ? "data:;base64," : "-----BEGIN X-----");
    g_string_insert_c(g_string_insert(text, (gssize)offset, blanks), (gssize)offset, '\n');
  } else if (get_random_below(fixture, 6) > 0) {
    g_string_insert(text, (gssize)offset, CHOOSE(fixture, tokens));
  }
}

static void test_decodes_random_tokens(void) {
  g_auto(Fixture) fixture = create_fixture();
  for (guint iteration = 0; iteration < get_small_batch_iteration_count(1000); iteration++) {
    g_autoptr(GString) text = g_string_new(nullptr);
    for (gsize token_count = get_random_below(&fixture, 7); token_count > 0; token_count--)
      g_string_append(text, CHOOSE(&fixture, tokens));
    base64_verify_decoder(generate_setup(&fixture, text->len, 8),
                          get_random_below(&fixture, 5) == 0, &text, 1);
  }
}

static void decode_mutated_texts(guint iteration_count, gsize min_size, gsize max_size,
                                 gsize max_batch_count) {
  g_auto(Fixture) fixture = create_fixture();
  for (guint iteration = 0; iteration < iteration_count; iteration++) {
    gboolean strict = get_random_below(&fixture, 6) == 0;
    g_autoptr(GString) text =
        generate_text(&fixture, min_size + get_random_below(&fixture, max_size - min_size), strict);
    CodecSetup setup = generate_setup(&fixture, text->len, max_batch_count);
    for (gsize mutation_count = get_random_below(&fixture, 3); mutation_count > 0; mutation_count--)
      mutate_text(&fixture, text, setup.batch_bytes);
    base64_verify_decoder(setup, strict, &text, 1);
  }
}

static void test_decodes_short_texts(void) {
  decode_mutated_texts(get_small_batch_iteration_count(400), 0, 12000, 6);
}

/* Batches of this size use the GPU's kernel for regular lines, and the CPU's prescan. */
static void test_decodes_long_texts(void) {
  if (test_get_backend() == GPF_BACKEND_CUDA)
    decode_mutated_texts(get_iteration_count(80), 100000, 200000, 3);
  else
    decode_mutated_texts(get_iteration_count(40), 400000, 600000, 3);
}

/* Generates text lines before, between and after sequences. The result may be invalid. */
static GString *generate_mixed_text(Fixture *fixture) {
  GString *text = g_string_new(nullptr);
  for (gsize section_count = 1 + get_random_below(fixture, 4); section_count > 0; section_count--) {
    gsize choice = get_random_below(fixture, 8);
    if (choice < 4) {
      append_text_lines(fixture, text);
    } else if (choice < 6) {
      append_sequence(fixture, text, get_random_below(fixture, 200), TRUE);
    } else {
      g_autoptr(GString) sequence = g_string_new(nullptr);
      static const gsize max_sizes[] = {20, 20, 400, 400, 6000};
      append_sequence(fixture, sequence, get_random_below(fixture, CHOOSE(fixture, max_sizes)),
                      FALSE);
      g_string_append(text, get_random_below(fixture, 4) == 0 ? "key: " : "");
      g_string_append(text, sequence->str);
    }
  }
  if (get_random_below(fixture, 3) == 0)
    mutate_text(fixture, text, 4096);
  return text;
}

static void test_text_is_independent_of_batch_size(void) {
  g_auto(Fixture) fixture = create_fixture();
  for (guint iteration = 0; iteration < get_small_batch_iteration_count(400); iteration++) {
    g_autoptr(GString) text = generate_mixed_text(&fixture);
    const gsize batch_sizes[] = {text->len + 1, 4090 + get_random_below(&fixture, 12),
                                 1 + get_random_below(&fixture, text->len + 1),
                                 1 + text->len /
                                         (test_get_backend() == GPF_BACKEND_CUDA ? 20 : 300)};
    for (gsize i = 0; i < G_N_ELEMENTS(batch_sizes); i++)
      base64_verify_decoder((CodecSetup){gpf_executor_get_context(fixture.executor), batch_sizes[i],
                                         get_random_below(&fixture, 3)},
                            FALSE, &text, 1);
  }
}

static void test_decodes_frames_with_text(void) {
  g_auto(Fixture) fixture = create_fixture();
  for (guint iteration = 0; iteration < get_small_batch_iteration_count(200); iteration++) {
    g_autoptr(GPtrArray) frames = create_frame_array();
    while (frames->len < 6)
      g_ptr_array_add(frames,
                      get_random_below(&fixture, 2)
                          ? generate_mixed_text(&fixture)
                          : generate_text(&fixture, get_random_below(&fixture, 300), FALSE));
    base64_verify_decoder((CodecSetup){gpf_executor_get_context(fixture.executor),
                                       get_random_below(&fixture, 2) ? GPF_MIB : 3000, 2},
                          FALSE, (GString **)frames->pdata, frames->len);
  }
}

/* All encoder output is decoded as data, even if its first line consists of words. */
static void test_decodes_every_encoder_format(void) {
  g_auto(Fixture) fixture = create_fixture();
  for (guint iteration = 0; iteration < get_small_batch_iteration_count(1000); iteration++) {
    GpfBase64Format format = generate_format(&fixture);
    format.line_length = get_random_below(&fixture, 80);
    g_autoptr(GString) text = g_string_new(nullptr);
    for (gsize size = 4 * get_random_below(&fixture, get_random_below(&fixture, 10) ? 30 : 2000);
         text->len < size;)
      g_string_append(text,
                      CHOOSE(&fixture, ((const char *[]){"word", "Word", "WORD", "_the", "Zm9v"})));
    gsize size = 0;
    g_autofree guint8 *data = g_base64_decode(g_strdelimit(text->str, "_", '/'), &size);
    base64_reference_encode(&format, data, size, g_string_truncate(text, 0));

    g_autoptr(GString) expected = g_string_new(nullptr);
    g_assert_null(base64_reference_decode((const guint8 *)text->str, text->len, FALSE, expected));
    g_assert_cmpmem(expected->str, expected->len, data, size);
    base64_verify_decoder(generate_setup(&fixture, text->len, 8), FALSE, &text, 1);
  }
}

static void test_decodes_batched_frames(void) {
  g_auto(Fixture) fixture = create_fixture();
  for (guint iteration = 0; iteration < get_iteration_count(30); iteration++) {
    gboolean strict = get_random_below(&fixture, 6) == 0;
    g_autoptr(GPtrArray) frames = create_frame_array();
    while (frames->len < 30)
      g_ptr_array_add(frames, generate_text(&fixture, generate_frame_size(&fixture), strict));
    mutate_text(&fixture, frames->pdata[get_random_below(&fixture, frames->len)], GPF_MIB);
    base64_verify_decoder((CodecSetup){gpf_executor_get_context(fixture.executor), GPF_MIB, 1},
                          strict, (GString **)frames->pdata, frames->len);
  }
}

/* A vector loop must classify each byte value as the grammar does, at any offset. */
static void test_decodes_every_byte_within_a_run(void) {
  g_auto(Fixture) fixture = create_fixture();
  for (guint byte = 0; byte < 256; byte++) {
    g_autoptr(GString) data = generate_data(&fixture, 51000);
    g_autoptr(GString) text = g_string_new(nullptr);
    GpfBase64Format format = {.url_alphabet = get_random_below(&fixture, 2),
                              .line_length = 76 * get_random_below(&fixture, 2)};
    base64_reference_encode(&format, (const guint8 *)data->str, data->len, text);
    text->str[text->len - 200 - get_random_below(&fixture, 2000)] = (char)byte;
    base64_verify_decoder((CodecSetup){gpf_executor_get_context(fixture.executor), GPF_MIB, 0},
                          FALSE, &text, 1);
  }
}

int main(int argc, char **argv) {
  test_init(&argc, &argv);
  test_add("/base64/encodes-every-short-size", test_encodes_every_short_size);
  test_add("/base64/encodes-across-tiles", test_encodes_across_tiles);
  test_add("/base64/encodes-batched-frames", test_encodes_batched_frames);
  test_add("/base64/decodes-random-tokens", test_decodes_random_tokens);
  test_add("/base64/decodes-short-texts", test_decodes_short_texts);
  test_add("/base64/decodes-long-texts", test_decodes_long_texts);
  test_add("/base64/text-is-independent-of-batch-size", test_text_is_independent_of_batch_size);
  test_add("/base64/decodes-frames-with-text", test_decodes_frames_with_text);
  test_add("/base64/decodes-every-encoder-format", test_decodes_every_encoder_format);
  test_add("/base64/decodes-batched-frames", test_decodes_batched_frames);
  test_add("/base64/decodes-every-byte-within-a-run", test_decodes_every_byte_within_a_run);
  return g_test_run();
}
